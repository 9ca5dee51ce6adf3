// Package option reads and writes the fields of a struct as text, under keys such as
// "admission.wait-budget". It leaves out those that text cannot express, and those tagged
// `option:"-"`. The fields of a struct that is embedded, or tagged `option:"inline"`, have no prefix.
package option

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/stoewer/go-strcase"

	"github.com/lattice-kv/lattice/internal/fault"
)

// An Option is one field.
type Option struct {
	Key   string
	path  string // as Go spells it
	field reflect.Value
	codec codec
}

// A List is the options of one struct, in the order of its fields.
type List []*Option

// Of returns the options of a struct, which they read and change in place.
func Of[T any](fields *T) List { return walk(reflect.ValueOf(fields).Elem(), "", "") }

func walk(fields reflect.Value, prefix, path string) (list List) {
	for f, value := range fields.Fields() {
		tag, key := f.Tag.Get("option"), prefix+strcase.KebabCase(f.Name)
		if !f.IsExported() || tag == "-" {
			continue
		}
		switch c, ok := codecOf(f.Type); {
		case ok:
			list = append(list, &Option{key, path + "." + f.Name, value, c})
		case f.Type.Kind() != reflect.Struct:
		case f.Anonymous || tag == "inline":
			list = append(list, walk(value, prefix, path+"."+f.Name)...)
		default:
			list = append(list, walk(value, key+".", path+"."+f.Name)...)
		}
	}
	return list
}

// Set reads a value. "default" is the zero value, except of a string.
func (o *Option) Set(text string) error {
	if o.field.Kind() != reflect.String && strings.EqualFold(text, "default") {
		o.field.SetZero()
		return nil
	}
	return o.codec.read(o.field, text)
}

// String writes the value so that Set can read it. It is empty for the default.
func (o *Option) String() string {
	if o.field.IsZero() {
		return ""
	}
	return o.codec.write(o.field)
}

// Type names the kind of value.
func (o *Option) Type() string { return o.codec.name }

var separators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

// Fold returns what is left of a key without its case and punctuation, which do not matter.
func Fold(key string) string { return separators.Replace(strings.ToLower(key)) }

// Find returns the option that has a key, or nil.
func (l List) Find(key string) *Option {
	if i := slices.IndexFunc(l, func(o *Option) bool { return Fold(o.Key) == Fold(key) }); i >= 0 {
		return l[i]
	}
	return nil
}

// HasSection reports whether a name is what some key has before its last dot.
func (l List) HasSection(name string) bool {
	return slices.ContainsFunc(l, func(o *Option) bool {
		dot := strings.LastIndex(o.Key, ".")
		return dot > 0 && Fold(o.Key[:dot]) == Fold(name)
	})
}

// Nearest returns the option that an unknown key was most likely meant for.
func (l List) Nearest(key string) *Option {
	leaf := func(key string) string { return Fold(key[strings.LastIndex(key, ".")+1:]) }
	distance := func(o *Option) int {
		// The name may be right, and its section wrong.
		return min(levenshtein.ComputeDistance(Fold(key), Fold(o.Key)), 1+levenshtein.ComputeDistance(leaf(key), leaf(o.Key)))
	}
	return slices.MinFunc(l, func(a, b *Option) int { return distance(a) - distance(b) })
}

// Set reads the value of the option that has a key. Its error names the key.
func (l List) Set(key, text string) error {
	o := l.Find(key)
	if o == nil {
		return fmt.Errorf("there is no option %.100q; the nearest is %s", key, l.Nearest(key).Key)
	}
	if err := o.Set(text); err != nil {
		return fmt.Errorf("%s cannot be %.100q: %w", o.Key, text, err)
	}
	return nil
}

// Changed returns the values that are not the default, by key.
func (l List) Changed() map[string]string {
	values := map[string]string{}
	for _, o := range l {
		if text := o.String(); text != "" {
			values[o.Key] = text
		}
	}
	return values
}

// Reword replaces each complaint about a field in err, which may join several, with what say makes
// of its option and of what that must be.
func (l List) Reword(err error, say func(o *Option, want string) error) error {
	bad, ok := errors.AsType[*fault.OptionError](err)
	if !ok {
		return err
	}
	if joined, ok := errors.AsType[several](err); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, l.Reword(err, say))
		}
		return errors.Join(errs...)
	}
	for _, o := range l {
		if strings.HasSuffix(o.path, "."+bad.Field) {
			return say(o, strings.ReplaceAll(bad.Want, "Off", off))
		}
	}
	return err
}

// several is what errors.Join returns.
type several interface {
	error
	Unwrap() []error
}
