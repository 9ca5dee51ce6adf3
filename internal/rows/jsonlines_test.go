package rows

import (
	"strings"
	"testing"
)

func TestJSONLinesKeys(t *testing.T) {
	for line, key := range map[string]string{
		`{"id":18446744073709551615,"x":1.10}`:      "18446744073709551615",
		` { "a" : "}\",:" , "id" : true } `:         "true",
		`{"a":{"id":1},"b":[{"id":2},"id"],"id":3}`: "3",
		`{"\u0069d":"a\u00e9\ud83d\ude00\ufffd\\"}`: "aé😀\ufffd\\",
		`{" ID ":4}`:             "4",
		`{"ID":5,"id":6,"Id":7}`: "6",
	} {
		runCases(t, []readCase{{name: key, input: line + "\n", want: []string{key + " " + line}}})
	}
}

func TestJSONLinesBadRows(t *testing.T) {
	for line, reason := range map[string]string{
		`{"a":{"id":1}}`:    `the key field "id" is missing`,
		`{}`:                `the key field "id" is missing`,
		`{"id":null}`:       `the key field "id" is null`,
		`{"id":""}`:         `the key field "id" is empty`,
		`{"id":[1]}`:        `the key field "id" is not a string, number or boolean`,
		`{"id":1,"id":2}`:   `the key field "id" appears more than once`,
		`{"id":"\ud800"}`:   `the key field "id" holds half of a surrogate pair`,
		`{"id":1`:           "not valid JSON: unexpected end of JSON input",
		`[1]`:               "not a JSON object",
		"{\"id\":\"\xe9\"}": notUTF8,

		`{"id":"` + strings.Repeat("x", 3*testMaxRow) + `"}`: "the row is larger than the limit of 1.0 MiB",
	} {
		runCases(t, []readCase{{
			name:  reason,
			input: `{"id":1}` + "\n\n" + line + "\n" + `{"id":2}`,
			want:  []string{`1 {"id":1}`, "bad line 3: " + reason, `2 {"id":2}`},
		}})
	}
}

func TestJSONLinesFiles(t *testing.T) {
	const array = "stop this is a JSON array, not one object a line; convert it with jq -c '.[]'"
	runCases(t, []readCase{
		{name: "joined keys", input: `{"b":"x/y","a":1}`, opts: keyed("a", "b"), want: []string{`1/x%2Fy {"b":"x/y","a":1}`}},
		{name: "array", input: `[{"id":1}]`, want: []string{array}},
		{name: "indented array", input: "[\n  {\n", want: []string{array}},
		{name: "indented object", input: "{\r\n  \"id\": 1\r\n}", want: []string{
			"stop this is indented JSON, not one object a line; convert it with jq -c"}},
	})
}
