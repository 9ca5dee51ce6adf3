package service

import (
	"errors"
	"fmt"
	"regexp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// CEL's own costs leave ways to do much work for the price of one operation. These close them.

// bySize prices a call on values whose types were not known until it ran, as json's are not, and a match.
type bySize struct {
	regexSize int // of the expression's largest pattern, in instructions
}

func pricesFor(checked *cel.Ast) (prices bySize, _ error) {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		pattern, ok := args[len(args)-1].AsLiteral().(types.String)
		if !ok {
			return prices, errors.New("the pattern of matches must be a constant")
		}
		size, err := types.RegexProgramSize(string(pattern))
		if err != nil {
			return prices, err
		} else if size > maxRegexSize {
			return prices, fmt.Errorf("a pattern has %d instructions, and the limit is %d", size, maxRegexSize)
		}
		prices.regexSize = max(prices.regexSize, size)
	}
	return prices, nil
}

func (p bySize) matchCost(text types.String) uint64 {
	return 1 + uint64(len(text))*uint64(p.regexSize)/100
}

// matcher replaces matches with one that looks at its cost first, since it cannot be interrupted.
func (p bySize) matcher(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		switch {
		case !ok:
			return types.NoSuchOverloadErr()
		case p.matchCost(text) > MaxPredicateCost:
			return types.NewErr("matching %d bytes would exceed the cost limit", len(text))
		}
		return types.Bool(compiled.MatchString(string(text)))
	}), nil
}

func (p bySize) CallCost(function, overload string, args []ref.Val, _ ref.Val) *uint64 {
	if function == overloads.Matches {
		text, _ := args[0].(types.String)
		return new(p.matchCost(text))
	}
	if overload != "" {
		return nil
	}
	cost := uint64(1)
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			cost += uint64(len(arg)) / 10
		case types.Bytes:
			cost += uint64(len(arg)) / 10
		case traits.Lister:
			cost += uint64(arg.Size().(types.Int)) / 10
		}
	}
	return &cost
}

// buildsFromVariables reports whether an expression has a list or a map with a variable in it, as
// [x, x] has. Comparing that costs by its length, whatever x holds.
func buildsFromVariables(parsed *cel.Ast) bool {
	isLiteral := func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.ListKind || e.Kind() == ast.MapKind || e.Kind() == ast.StructKind
	}
	for _, literal := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), isLiteral) {
		if len(ast.MatchDescendants(literal, ast.KindMatcher(ast.IdentKind))) > 0 {
			return true
		}
	}
	return false
}
