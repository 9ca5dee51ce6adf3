package rows

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := []string{`1 {"id":"1","name":"a, b; c"}`, `2 {"id":"2","name":"d"}`}
	const clean = "id,name\n1,\"a, b; c\"\n2,d\n"
	runCases(t, []readCase{
		{name: "clean", input: clean, want: want},
		{name: "semicolons", input: "id;name\n1;\"a, b; c\"\n2;d\n", want: want},
		{name: "tabs", input: "id\tname\n1\ta, b; c\n2\td\n", want: want},
		{name: "commas in a .tsv", input: clean, opts: Options{Format: TSV}, want: want},
		{name: "bars", input: "id|name\n1|a, b; c\n2|d\n", opts: Options{Separator: '|'}, want: want},
		{name: "padded", input: "id, \"name\"\n1, \"a, b; c\"\n2, d\n", want: want},
		{name: "spaces in the header", input: " id ,name \n" + clean[8:], want: want},
		{name: "key in capitals", input: clean, opts: keyed("ID"), want: want},
		{name: "trailing separators", input: "id,name,\n1,\"a, b; c\",\n,,\n2,d,\n", want: want},
		{name: "title", input: "Report,\n,\n" + clean, want: want},
		{name: "title with a quote", input: "\"Report\n" + clean, want: want},
		{name: "title that is the key's name", input: "ID,\n" + clean, want: want},
		{name: "Excel's hint", input: "sep=,\n" + clean, want: want},
		{name: "header line given", input: "by,Ada,2026\n" + clean, opts: Options{HeaderLine: 2}, want: want},
	})
}

func TestCSVHeaders(t *testing.T) {
	runCases(t, []readCase{
		{name: "repeated and empty names", input: "id,a,a,a_2,,column_5,id\n1,2,3,4,5,6,7\n", want: []string{
			`1 {"id":"1","a":"2","a_3":"3","a_2":"4","column_5_2":"5","column_5":"6","id_2":"7"}`}},
		{name: "exact case wins", input: "ID,id\n1,2\n", want: []string{`2 {"ID":"1","id":"2"}`}},
		{name: "header only", input: "id,a\n"},
		{name: "empty", input: " \n", want: []string{"stop the file is empty"}},
		{name: "no such column", input: "Report\nname;city\nAda;London, UK, Europe\n", want: []string{
			`stop no column named "id": line 2 has "name", "city"`}},
		{name: "two spellings", input: "ID,Id\n", want: []string{
			`stop line 1: the key "id" could be column "ID" or "Id"; spell it as one of them`}},
		{name: "two separators", input: "id,a;id\n", want: []string{
			`stop line 1: both ',' and ';' could separate the columns; choose one with --separator`}},
		{name: "the key's name in a data row", input: "name,kind\nuser,id\n", want: []string{
			"stop line 1 looks like the header, but only line 2 names the key; if that is the header, pass --header-line 2"}},
		{name: "Latin-1", input: "id,caf\xe9\n", want: []string{"stop line 1: the header is " + notUTF8}},
		{name: "UTF-16 with no mark", input: utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "id,a\n"),
			want: []string{"stop line 1: " + notUTF8}},
	})
}

func TestCSVRows(t *testing.T) {
	long := strings.Repeat("x", testMaxRow-100)
	const unclosed = "a quote is not closed at the end of its field"
	runCases(t, []readCase{
		{name: "exact", input: "id,a\n007, 1.50 \n2,\"x\r\n\"\"y\"\"\"\n3,5\" \\ \x1b\n", want: []string{
			`007 {"id":"007","a":" 1.50 "}`, `2 {"id":"2","a":"x\r\n\"y\""}`, `3 {"id":"3","a":"5\" \\ \u001b"}`}},
		{name: "short", input: "id,a,b\n1\n2,\n", want: []string{`1 {"id":"1"}`, `2 {"id":"2","a":""}`}},
		{name: "bad rows keep their lines", input: "T\n\na,id\n\"x\ny\",1\nx,2,z\nx\nx, \n\xff,3\n\"x\"y,4\nx,5", want: []string{
			`1 {"a":"x\ny","id":"1"}`,
			"bad line 6: 3 fields, but the header has 2",
			`bad line 7: the row ends before the key column "id"`,
			`bad line 8: the key column "id" is empty`,
			"bad line 9: " + notUTF8,
			`bad line 10: text follows a closing quote; write a quote inside quotes as ""`,
			`5 {"a":"x","id":"5"}`}},
		{name: "rows after an unclosed quote", input: "id,a\n1,\"open\nmore text\n2,b\n3,\"c\"\n4\n5,\"open\n6,d\n", want: []string{
			"bad line 2: " + unclosed, "bad line 3: may be part of the quote opened on line 2",
			`2 {"id":"2","a":"b"}`, `3 {"id":"3","a":"c"}`, `4 {"id":"4"}`, "bad line 7: " + unclosed, `6 {"id":"6","a":"d"}`}},
		{name: "joined keys", input: "a,b\nx/y,z\nx,y/z\nx%2Fy,z\nx,\n,\n", opts: keyed("a", "b"), want: []string{
			`x%2Fy/z {"a":"x/y","b":"z"}`, `x/y%2Fz {"a":"x","b":"y/z"}`, `x%252Fy/z {"a":"x%2Fy","b":"z"}`, `x/ {"a":"x","b":""}`}},
		{name: "size limits", input: "id,a\n1," + long + "\n2,\"" + long + long + long + "\"\n" + long + ",b\n3," + long + long[:99] + "\n4\n",
			want: []string{
				`1 {"id":"1","a":"` + long + `"}`,
				"bad line 3: the row is larger than the limit of 1.0 MiB",
				"bad line 4: the key is larger than the limit of 1.0 KiB",
				"bad line 5: the row is larger than the limit of 1.0 MiB",
				`4 {"id":"4"}`}},
	})
}

// endless yields its start and then rows for ever.
type endless struct {
	start string
	read  int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.start+strings.Repeat("9,z\n", 64))
	e.start = ""
	e.read += n
	return n, nil
}

func TestUnclosedQuoteStopsAtTheLimit(t *testing.T) {
	src := &endless{start: "id,a\n1,b\n2,\"open\n"}
	got := transcript(src, keyed("id"))
	if len(got) != 2 || !strings.HasPrefix(got[1], "stop line 3: ") || !strings.Contains(got[1], "quote is not closed") {
		t.Errorf("got %q", got)
	}
	if src.read > 2*testMaxRow {
		t.Errorf("read %d bytes", src.read)
	}
}

func TestNotes(t *testing.T) {
	r, err := Open(strings.NewReader("Report\nid,a,a\n1,2,3\nTotal,2,3\n\n"), keyed("id"))
	if err != nil {
		t.Fatal(err)
	}
	for err == nil {
		_, err = r.Next()
	}
	want := []string{
		"the header is on line 2; what is above it is not imported",
		`column 3 repeats the name "a" and is stored as "a_2"`,
		`line 4 looks like a footer, and was imported under the key "Total"`,
	}
	if !slices.Equal(r.Notes(), want) {
		t.Errorf("got %q", r.Notes())
	}
}

// Whatever encoding/csv writes reads back the same, wherever in a row the
// window happens to end.
func TestCSVRoundTrip(t *testing.T) {
	cell := rapid.StringOf(rapid.SampledFrom([]rune("a,;\t\"\\\r\n \x00é亏")))
	rapid.Check(t, func(t *rapid.T) {
		records := [][]string{{"id", "a", "b"}, {"pad", strings.Repeat("x", windowSize-rapid.IntRange(0, 80).Draw(t, "slack")), ""}}
		for i := range rapid.IntRange(1, 5).Draw(t, "rows") {
			records = append(records, []string{fmt.Sprint(i), cell.Draw(t, "a"), cell.Draw(t, "b")})
		}
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator")
		if err := w.WriteAll(records); err != nil {
			t.Fatal(err)
		}

		got := transcript(strings.NewReader(text.String()), keyed("id"))
		if len(got) != len(records)-1 {
			t.Fatalf("got %.50q", got)
		}
		for i, record := range records[2:] {
			var row map[string]string
			err := json.Unmarshal([]byte(strings.TrimPrefix(got[i+1], record[0]+" ")), &row)
			if err != nil || !maps.Equal(row, map[string]string{"id": record[0], "a": record[1], "b": record[2]}) {
				t.Fatalf("%q became %q (%v)", record, got[i+1], err)
			}
		}
	})
}
