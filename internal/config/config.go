// Package config reads the options of "lattice serve" from a YAML file, variables and flags.
package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice/internal/option"
	"github.com/lattice-kv/lattice/server"
)

// Config is all that can be configured.
type Config struct {
	server.Config
	Log Log

	origins map[string]string // where each key's value came from
}

// Sources are where options come from. Each beats those before it.
type Sources struct {
	// File is the path of a YAML file, or empty.
	File string
	// Environ is as os.Environ returns it.
	Environ []string
	// Flags holds values by the names of their flags, which are those of options.
	Flags map[string]string
}

// Load reads some sources. Its error has a line for each mistake in them.
func Load(from Sources) (*Config, error) {
	c := &Config{origins: map[string]string{}}
	r := reader{options: option.Of(c), origins: c.origins}
	if from.File != "" {
		r.readFile(from.File)
	}
	r.readEnviron(from.Environ)
	r.beginSource()
	for _, name := range slices.Sorted(maps.Keys(from.Flags)) {
		r.set("--"+name, name, from.Flags[name])
	}
	return c, errors.Join(r.errs...)
}

// Locate rewords what the server says of invalid options, with their keys and where they were set.
func (c *Config) Locate(err error) error {
	return option.Of(c).Reword(err, func(o *option.Option, want string) error {
		if origin, ok := c.origins[o.Key]; ok {
			return fmt.Errorf("%s: %s must be %s", origin, o.Key, want)
		}
		return fmt.Errorf("%s must be %s", o.Key, want)
	})
}

// A reader sets options, and gathers the mistakes.
type reader struct {
	options option.List
	origins map[string]string
	seen    map[string]string // where the present source had each folded key
	errs    []error
}

func (r *reader) beginSource() { r.seen = map[string]string{} }

func (r *reader) fail(where string, err error) {
	r.errs = append(r.errs, fmt.Errorf("%s: %w", where, err))
}

// once fails if the source has had a key already, however it was spelt.
func (r *reader) once(where, key string) {
	if first, ok := r.seen[option.Fold(key)]; ok {
		r.fail(where, fmt.Errorf("%q is given twice; the first is at %s", key, first))
	} else {
		r.seen[option.Fold(key)] = where
	}
}

func (r *reader) set(where, key, text string) {
	r.once(where, key)
	if err := r.options.Set(key, text); err != nil {
		r.fail(where, err)
	} else {
		r.origins[r.options.Find(key).Key] = where
	}
}
