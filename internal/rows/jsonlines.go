package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// jsonDecoder reads one JSON object a line. The line itself is the value, so
// no number is ever rounded.
type jsonDecoder struct {
	in      *window
	names   [][]byte
	members []member
	key     []byte
}

func opensLikeJSON(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(start, "[ \t\r\n"), []byte("{"))
}

func newJSONLines(in *window, key []string) (decoder, error) {
	first, _, _ := bytes.Cut(bytes.TrimSpace(in.data), []byte{in.eol})
	switch first = bytes.TrimSpace(first); {
	case string(first) == "[" || bytes.HasPrefix(first, []byte("[")) && opensLikeJSON(first):
		return nil, errors.New("this is a JSON array, not one object a line; convert it with jq -c '.[]'")
	case string(first) == "{":
		return nil, errors.New("this is indented JSON, not one object a line; convert it with jq -c")
	}
	d := &jsonDecoder{in: in}
	for _, name := range key {
		d.names = append(d.names, []byte(name))
	}
	return d, nil
}

func (*jsonDecoder) notes() []string { return nil }

func (d *jsonDecoder) next() (Row, int64, error) {
	for {
		line := d.in.line
		text, err := d.in.nextLine()
		if err != nil {
			return Row{}, 0, err
		}
		if blank(text) {
			continue
		}
		if err := d.readKey(text); err != nil {
			return Row{}, 0, &BadRowError{line, err.Error()}
		}
		return Row{Key: d.key, Value: text}, line, nil
	}
}

// readKey checks a line and builds its key in d.key.
func (d *jsonDecoder) readKey(text []byte) error {
	switch {
	case !utf8.Valid(text):
		return errors.New(notUTF8)
	case !json.Valid(text):
		return fmt.Errorf("not valid JSON: %w", json.Unmarshal(text, new(json.RawMessage)))
	case bytes.TrimSpace(text)[0] != '{':
		return errors.New("not a JSON object")
	}
	d.members = appendMembers(d.members[:0], text)
	d.key = d.key[:0]
	empty := true
	for i, name := range d.names {
		part, err := d.keyPart(name)
		if err != nil {
			return fmt.Errorf("the key field %q %w", name, err)
		}
		empty = empty && blank(part)
		d.key = appendKeyPart(d.key, part, i, len(d.names))
	}
	if empty {
		return fmt.Errorf("the key field %q is empty", d.names[0])
	}
	return nil
}

// keyPart returns the text of the named member: a string's content, or a
// number or boolean as written. An exact spelling of the name beats one that
// differs in letter case or in the spaces around it.
func (d *jsonDecoder) keyPart(name []byte) ([]byte, error) {
	value, matches := d.lookUp(name, bytes.Equal)
	if matches == 0 {
		value, matches = d.lookUp(name, func(got, want []byte) bool { return bytes.EqualFold(bytes.TrimSpace(got), want) })
	}
	switch {
	case matches == 0:
		return nil, errors.New("is missing")
	case matches > 1:
		return nil, errors.New("appears more than once")
	}
	switch value[0] {
	case 'n':
		return nil, errors.New("is null")
	case '{', '[':
		return nil, errors.New("is not a string, number or boolean")
	case '"':
		content, exact := unquoteJSON(value)
		if !exact {
			return nil, errors.New("holds half of a surrogate pair")
		}
		return content, nil
	}
	return value, nil
}

func (d *jsonDecoder) lookUp(name []byte, equal func(got, want []byte) bool) (value []byte, matches int) {
	for _, m := range d.members {
		if equal(m.name, name) {
			value = m.value
			matches++
		}
	}
	return value, matches
}
