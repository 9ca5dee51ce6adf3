package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readFile takes all the documents in a file for one, so that none is passed over.
func (r *reader) readFile(path string) {
	r.beginSource()
	data, err := os.ReadFile(path)
	if err != nil {
		r.errs = append(r.errs, err)
		return
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				if bytes.ContainsAny(data, "\t\u00a0") {
					err = fmt.Errorf("%w; the file has a tab or a no-break space, where YAML may need a plain space", err)
				}
				r.fail(path, err)
			}
			return
		}
		switch root := document.Content[0]; {
		case root.Kind == yaml.MappingNode:
			r.readSection(path, "", root)
		case !isNull(root):
			r.fail(at(path, root), errors.New(`write one "key: value" a line, with a space after the colon`))
		}
	}
}

func (r *reader) readSection(path, prefix string, section *yaml.Node) {
	for i := 0; i < len(section.Content); i += 2 {
		name, value := section.Content[i], section.Content[i+1]
		where, key := at(path, name), prefix+name.Value
		if value.Alias != nil && value.Alias.Kind != yaml.MappingNode { // That could hold itself.
			value = value.Alias
		}
		switch o := r.options.Find(key); {
		case o == nil && value.Kind == yaml.MappingNode:
			r.once(where, key)
			r.readSection(path, key+".", value)
		case o == nil && r.options.HasSection(key):
			if !isNull(value) {
				r.fail(where, fmt.Errorf(`%s is a section; indent one "key: value" a line under it`, key))
			}
		case o == nil:
			r.set(where, key, value.Value)
		default:
			if text, ok := textOf(value, o.Type() == "list"); ok {
				r.set(where, key, text)
			} else {
				r.fail(where, fmt.Errorf("%s needs one value; for the default, leave it out", o.Key))
			}
		}
	}
}

// textOf returns a value as it was typed, whatever type YAML would give it.
func textOf(value *yaml.Node, list bool) (_ string, ok bool) {
	if list && value.Kind == yaml.SequenceNode {
		var items []string
		err := value.Decode(&items)
		return strings.Join(items, ","), err == nil
	}
	return value.Value, value.Kind == yaml.ScalarNode && !isNull(value)
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func at(path string, n *yaml.Node) string { return fmt.Sprintf("%s:%d", path, n.Line) }
