package service

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	// MaxPredicateSize is the length of a predicate, in characters.
	MaxPredicateSize = 4 << 10
	// MaxPredicateCost is what it may cost for one key, in CEL's units: about one for each operation,
	// or for each ten bytes that one reads.
	MaxPredicateCost = 100_000
	// maxJSONSize is the longest value that is parsed for it.
	maxJSONSize = 1 << 20
	// Parsed, a value can be fifty times its size. So those larger than this are judged a few at a time.
	smallValue = 1 << 10
	// maxTurn is how long one may be, as comparing what has been parsed costs less than it takes.
	maxTurn = 5 * time.Second
	// maxRegexSize is in instructions.
	maxRegexSize = 1000
)

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("key", cel.StringType), cel.Variable("exists", cel.BoolType),
		cel.Variable("value", cel.BytesType), cel.Variable("text", cel.StringType), cel.Variable("json", cel.DynType),
		cel.ParserExpressionSizeLimit(MaxPredicateSize), cel.CrossTypeNumericComparisons(true),
	)
})

func compile(expression string) (cel.Program, error) {
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(expression)
	if issues.Err() == nil {
		// The types of such an expression can double too, so it must not reach the checker.
		if buildsFromVariables(ast) {
			return nil, fmt.Errorf("%w: a predicate's lists and maps may hold only constants, so it cannot use map or filter", lattice.ErrInvalid)
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, fmt.Errorf("%w: the predicate: %w", lattice.ErrInvalid, issues.Err())
	}
	if t := ast.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("%w: the predicate gives a %v, and not true or false", lattice.ErrInvalid, t)
	}
	prices, err := pricesFor(ast)
	if err != nil {
		return nil, fmt.Errorf("%w: the predicate: %w", lattice.ErrInvalid, err)
	}
	return env.Program(ast, cel.CostLimit(MaxPredicateCost), cel.CostTracking(prices), cel.InterruptCheckFrequency(1),
		cel.OptimizeRegex(&interpreter.RegexOptimization{Function: overloads.Matches, RegexIndex: 1, Factory: prices.matcher}))
}

// where makes a call with a predicate in CEL. If that fails for some key, the call ends there.
func (s *Service) where(ctx context.Context, expression string, call func(context.Context, lattice.Predicate) error) error {
	program, err := s.programs.get(expression, compile)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return cause(ctx, call(ctx, func(key string, current []byte) bool {
		result, err := s.judge(ctx, program, &subject{key: key, value: current})
		yes, ok := result.(types.Bool)
		if err == nil && !ok {
			err = fmt.Errorf("it gives a %s, and not true or false", result.Type().TypeName())
		}
		if err != nil && ctx.Err() == nil {
			fail(fmt.Errorf("%w: the predicate, on key %.100q: %.200s", lattice.ErrInvalid, key, err.Error()))
		}
		return bool(yes)
	}))
}

func (s *Service) judge(ctx context.Context, program cel.Program, of *subject) (result ref.Val, err error) {
	if len(of.value) <= smallValue {
		result, _, err = program.Eval(of)
		return result, err
	}
	select {
	case s.judging <- struct{}{}:
		defer func() { <-s.judging }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, stop := context.WithTimeout(ctx, maxTurn)
	defer stop()
	result, _, err = program.ContextEval(ctx, of)
	return result, err
}

// A subject is the variables of a predicate. CEL's interface makes them any.
type subject struct {
	key    string
	value  []byte
	json   any
	parsed bool
}

func (s *subject) Parent() interpreter.Activation { return nil }

func (s *subject) ResolveName(name string) (any, bool) {
	switch name {
	case "key":
		return s.key, true
	case "exists":
		return s.value != nil, true
	case "value":
		return s.value, true
	case "text":
		return wire.FromKey(s.value), true
	case "json":
		return s.parse(), true
	}
	return nil, false
}

func (s *subject) parse() any {
	if len(s.value) > maxJSONSize {
		return types.NewErr("the value has %d bytes, and json is for those of up to %d", len(s.value), maxJSONSize)
	}
	if !s.parsed && (json.Unmarshal(s.value, &s.json) != nil || s.json == nil) {
		s.json = types.NullValue
	}
	s.parsed = true
	return s.json
}
