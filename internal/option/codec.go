package option

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

const (
	off     = "off"
	forever = "forever"
)

// Zero means the default to the library, which is not what one who types it expects.
var errZero = errors.New("write a value above zero, or default, or off if the option takes that")

// A codec is the text of one type of field.
type codec struct {
	name  string
	read  func(field reflect.Value, text string) error
	write func(field reflect.Value) string
}

// textual is a type that has its own text.
type textual interface {
	encoding.TextUnmarshaler
	fmt.Stringer
}

// codecOf takes an int64 for a size in bytes, and an int for a count.
func codecOf(t reflect.Type) (_ codec, ok bool) {
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()):
		own := func(field reflect.Value) textual { return field.Addr().Interface().(textual) }
		return codec{"name",
			func(field reflect.Value, text string) error { return own(field).UnmarshalText([]byte(text)) },
			func(field reflect.Value) string { return own(field).String() },
		}, true
	case t == reflect.TypeFor[time.Duration]():
		return plain("duration", orOff(parseDuration), offOr(formatDuration)), true
	case t.Kind() == reflect.Int64:
		return plain("size", orOff(spell.ParseSize), offOr(spell.Size)), true
	case t.Kind() == reflect.Int:
		return plain("count", orOff(spell.ParseCount), offOr(func(n int64) string { return strconv.FormatInt(n, 10) })), true
	case t.Kind() == reflect.Float64:
		return plain("ratio", parseRatio, func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }), true
	case t.Kind() == reflect.Bool:
		return plain("bool", parseBool, strconv.FormatBool), true
	case t.Kind() == reflect.String:
		return plain("string", func(s string) (string, error) { return s, nil }, func(s string) string { return s }), true
	case t == reflect.TypeFor[[]string]():
		return plain("list", parseList, func(list []string) string { return strings.Join(list, ",") }), true
	}
	return codec{}, false
}

func plain[T any](name string, parse func(string) (T, error), format func(T) string) codec {
	return codec{
		name: name,
		read: func(field reflect.Value, text string) error {
			value, err := parse(text)
			if err == nil {
				field.Set(reflect.ValueOf(value).Convert(field.Type()))
			}
			return err
		},
		write: func(field reflect.Value) string { return format(field.Convert(reflect.TypeFor[T]()).Interface().(T)) },
	}
}

func orOff[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if strings.EqualFold(text, off) {
			return lattice.Off, nil
		}
		n, err := parse(text)
		if text == "0" || err == nil && n == 0 {
			return 0, errZero
		}
		return n, err
	}
}

func offOr[T ~int64](format func(T) string) func(T) string {
	return func(n T) string {
		if n == lattice.Off {
			return off
		}
		return format(n)
	}
}

func parseDuration(text string) (time.Duration, error) {
	if strings.EqualFold(text, forever) {
		return lattice.Forever, nil
	}
	return spell.ParseDuration(text)
}

func formatDuration(d time.Duration) string {
	if d == lattice.Forever {
		return forever
	}
	return spell.Duration(d)
}

func parseRatio(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || f == 0 {
		return 0, errors.New("write a number above zero, such as 0.75")
	}
	return f, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", off, "0":
		return false, nil
	}
	return false, errors.New("write true or false")
}

func parseList(text string) ([]string, error) {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }), nil
}
