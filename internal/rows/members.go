package rows

import (
	"bytes"
	"encoding/json"
)

// member is a top-level name of a JSON object, with its value as written.
type member struct {
	name, value []byte
}

// appendMembers lists the members of object, which must be valid JSON. It
// stands in for decoding into a map, which allocates for every member.
func appendMembers(members []member, object []byte) []member {
	var name []byte
	depth, valueStart := 0, 0 // valueStart is 0 while a name is expected
	for i := 0; i < len(object); i++ {
		switch c := object[i]; c {
		case '"':
			start := i
			for i++; object[i] != '"'; i++ {
				if object[i] == '\\' {
					i++
				}
			}
			if valueStart == 0 {
				name, _ = unquoteJSON(object[start : i+1])
			}
		case ':':
			if depth == 1 {
				valueStart = i + 1
			}
		case '{', '[':
			depth++
		case ',', '}', ']':
			if depth == 1 && valueStart != 0 {
				members = append(members, member{name, bytes.TrimSpace(object[valueStart:i])})
				valueStart = 0
			}
			if c != ',' {
				depth--
			}
		}
	}
	return members
}

// unquoteJSON returns the content of a valid JSON string. exact is false if
// an escape stands for no character, and was replaced.
func unquoteJSON(quoted []byte) (content []byte, exact bool) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	var s string
	if json.Unmarshal(quoted, &s) != nil {
		return nil, false
	}
	content = []byte(s)
	replacement := []byte("\ufffd")
	written := bytes.Count(quoted, replacement) + bytes.Count(bytes.ToLower(quoted), []byte(`\ufffd`))
	return content, bytes.Count(content, replacement) <= written
}
