package service

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL's own costs leave two ways to double a value for the price of one operation. These close them.

// bySize prices a call on values whose types were not known until it ran, as json's are not.
type bySize struct{}

func (bySize) CallCost(_, overload string, args []ref.Val, _ ref.Val) *uint64 {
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
func buildsFromVariables(checked *cel.Ast) bool {
	isLiteral := func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.ListKind || e.Kind() == ast.MapKind || e.Kind() == ast.StructKind
	}
	for _, literal := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), isLiteral) {
		if len(ast.MatchDescendants(literal, ast.KindMatcher(ast.IdentKind))) > 0 {
			return true
		}
	}
	return false
}
