package rows

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

const testMaxRow = 1 << 20

func keyed(key ...string) Options {
	return Options{Key: key, MaxKeySize: 1 << 10, MaxValueSize: testMaxRow}
}

// transcript reads src to its end, and returns "key value" for each row,
// "bad ..." for each bad row and "stop ..." for a final error.
func transcript(src io.Reader, opts Options) []string {
	r, err := Open(src, opts)
	if err != nil {
		return []string{"stop " + err.Error()}
	}
	var out []string
	for {
		row, err := r.Next()
		_, bad := errors.AsType[*BadRowError](err)
		switch {
		case err == nil:
			out = append(out, string(row.Key)+" "+string(row.Value))
		case bad:
			out = append(out, "bad "+err.Error())
		case errors.Is(err, io.EOF):
			return out
		default:
			return append(out, "stop "+err.Error())
		}
	}
}

type readCase struct {
	name, input string
	opts        Options // keyed("id") if it has no key
	want        []string
}

func runCases(t *testing.T, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if c.opts.Key == nil {
				c.opts.Key = []string{"id"}
			}
			c.opts.MaxKeySize, c.opts.MaxValueSize = 1<<10, testMaxRow
			if got := transcript(strings.NewReader(c.input), c.opts); !slices.Equal(got, c.want) {
				t.Errorf("got  %.300q\nwant %.300q", got, c.want)
			}
		})
	}
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestEncodingsAndLineEnds(t *testing.T) {
	want := []string{`1 {"id":"1","name":"Zoë"}`, `2 {"id":"2","name":"亏"}`}
	for format, text := range map[Format]string{
		CSV:       "id,name\n1,Zoë\n2,\"亏\"\n",
		JSONLines: `{"id":"1","name":"Zoë"}` + "\n" + `{"id":"2","name":"亏"}` + "\n",
	} {
		for name, input := range map[string]string{
			"plain":            text,
			"BOM":              "\ufeff" + text,
			"UTF-16LE":         utf16(t, unicode.LittleEndian, unicode.UseBOM, text),
			"UTF-16BE":         utf16(t, unicode.BigEndian, unicode.UseBOM, text),
			"gzip":             gzipped(t, text),
			"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
			"CRCRLF":           strings.ReplaceAll(text, "\n", "\r\r\n"),
			"CR":               strings.ReplaceAll(text, "\n", "\r"),
			"blank lines":      "\n" + strings.ReplaceAll(text, "\n", "\n \n\n"),
			"no final newline": strings.TrimSpace(text),
		} {
			runCases(t, []readCase{{name: string(format) + "/" + name, input: input, want: want}})
		}
	}
}

func TestReadErrorKeepsWholeRowsOnly(t *testing.T) {
	for _, text := range []string{"id\n1\n23", `{"id":"1"}` + "\n" + `{"id":"23"}`} {
		got := transcript(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF)), keyed("id"))
		if len(got) != 2 || got[0] != `1 {"id":"1"}` || !strings.HasSuffix(got[1], "unexpected EOF") {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

// A quoted line break may look like a row, and a broken quote casts doubt on the rows after it.
func TestResumingGivesTheRestOfTheRows(t *testing.T) {
	const text = "title\nid,a\n1,\"x\n9,y\"\n\n2,b,c\n3,\"open\n4\n5,e\n"
	all := transcript(strings.NewReader(text), keyed("id"))
	for from, passed := range []int{0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 5} {
		opts := keyed("id")
		opts.FromLine = int64(from)
		if got := transcript(strings.NewReader(text), opts); len(all) != 5 || !slices.Equal(got, all[passed:]) {
			t.Errorf("from line %d: got %q of %q", from, got, all)
		}
	}
}

func TestTSVWithPlainQuotes(t *testing.T) {
	const text = "id\ta,b\n1\t\"Yes\" she said\n"
	runCases(t, []readCase{
		{name: "told", input: text, opts: Options{Format: TSV, NoQuotes: true}, want: []string{`1 {"id":"1","a,b":"\"Yes\" she said"}`}},
		{name: "not told", input: text, opts: Options{Format: TSV}, want: []string{
			`bad line 2: text follows a closing quote; write a quote inside quotes as ""; if quotes are plain text in this file, pass --no-quotes`}},
	})
}

func TestFewAllocationsPerRow(t *testing.T) {
	for _, text := range []string{
		"id,note\n" + strings.Repeat("1,\"a \"\"b\"\"\"\n", 2000),
		strings.Repeat(`{"note":"a \"b\"","id":1}`+"\n", 2000),
	} {
		r, err := Open(strings.NewReader(text), keyed("id"))
		if err != nil {
			t.Fatal(err)
		}
		allocs := testing.AllocsPerRun(1000, func() {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		})
		if allocs > 1 {
			t.Errorf("%.20q: %v allocations a row", text, allocs)
		}
	}
}

func TestFormatOf(t *testing.T) {
	for name, want := range map[string]Format{"a.CSV": CSV, "a.tsv.gz": TSV, "a.ndjson.GZ": JSONLines, "a.txt": "", "-": ""} {
		if got := FormatOf(name); got != want {
			t.Errorf("FormatOf(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add("title\nid;a;a;\n1;\"x\r\n\"\"y\";;\n2;\"open\n3;b\n")
	f.Add(`{"a":{"id":[1,"}"]},"\u0069d":"x\"y"}` + "\r[1]\r")
	f.Fuzz(func(t *testing.T, input string) {
		r, err := Open(strings.NewReader(input), keyed("id"))
		for err == nil {
			var row Row
			if row, err = r.Next(); err == nil && (!json.Valid(row.Value) || len(row.Key) == 0) {
				t.Fatalf("row %q: %q", row.Key, row.Value)
			}
			if _, bad := errors.AsType[*BadRowError](err); bad {
				err = nil
			}
		}
	})
}
