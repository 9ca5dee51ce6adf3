package config

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice/internal/option"
)

func load(t *testing.T, file string, from Sources) (map[string]string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	from.File = "f.yaml"
	if err := os.WriteFile(from.File, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(from)
	return option.Of(c).Changed(), err
}

func TestEveryOptionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, tables, _ := strings.Cut(string(page), "## The server")
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(tables, -1) {
		for key := range strings.SplitSeq(row[1], ", ") {
			listed[strings.Trim(key, "`")] = true
		}
	}
	options := option.Of(new(Config))
	for _, o := range options {
		if !listed[o.Key] {
			t.Errorf("docs/configuration.md lacks %s", o.Key)
		}
		if delete(listed, o.Key); options.Find(strings.TrimPrefix(Variable(o.Key), prefix)) != o {
			t.Errorf("%s shares its variable", o.Key)
		}
	}
	if len(listed) > 0 {
		t.Errorf("docs/configuration.md has keys that are no options: %v", listed)
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	got, err := load(t, "dir: file\ngrpc: file\nhttp: file\nmax-calls: 5", Sources{
		Environ: []string{
			"LATTICE_DIR=variable", "LATTICE_GRPC=variable", "LATTICE_HTTP=", "LATTICE_MAX_CALLS=default", "LATTICE_TOKEN=x",
			"LATTICE_SERVICE_HOST=x", "LATTICE_PORT=tcp://x", "LATTICE_GRPC_PORT_7420_TCP_PROTO=tcp", "HOME=x",
		},
		Flags: map[string]string{"dir": "flag", "log-level": "warn"},
	})
	if want := map[string]string{"dir": "flag", "grpc": "variable", "http": "file", "log.level": "WARN"}; !maps.Equal(got, want) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	want := map[string]string{"memory-budget": "1 GiB", "admission.wait-budget": "off"}
	for _, file := range []string{
		"memory-budget: 1GiB\nadmission:\n  wait-budget: off\n",
		"\ufeffmemory-budget: 1GiB\r\nadmission:\r\n  wait-budget: off\r\n",
		"Memory_Budget: '1,024 MiB'\nADMISSION: {waitBudget: Off}",
		"---\nmemory-budget: 1073741824 # why\ntls:\n#  key: k\n---\nadmission.wait-budget: off\n---\n",
	} {
		if got, err := load(t, file, Sources{}); !maps.Equal(got, want) || err != nil {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
	for _, file := range []string{"", "# nothing\n", "\ufeff", "---\n"} {
		if got, err := load(t, file, Sources{}); len(got) > 0 || err != nil {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"\nmemory-bugdet: 1GiB":                   `f.yaml:2: there is no option "memory-bugdet"; the nearest is memory-budget`,
		"wait-budget: 1s":                         "the nearest is admission.wait-budget",
		"store:\n  memory-budget: 1GiB":           `f.yaml:2: there is no option "store.memory-budget"; the nearest is memory-budget`,
		"max-calls: 1\nmax_calls: 2":              `f.yaml:2: "max_calls" is given twice; the first is at f.yaml:1`,
		"tls: {key: a}\ntls: {cert: b}":           `f.yaml:2: "tls" is given twice`,
		"dir: a\n---\ndir: b":                     `f.yaml:3: "dir" is given twice`,
		"body-timeout: 30":                        `f.yaml:1: body-timeout cannot be "30": write a time above zero with its unit`,
		"max-calls: 0":                            "or default, or off",
		"log: {level: loud, format: xml}":         "warn or error\nf.yaml:1: log.format cannot be",
		"dir:":                                    "dir needs one value",
		"dir: [a, b]":                             "dir needs one value",
		"tls: true":                               "tls is a section",
		"dir=a":                                   `f.yaml:1: write one "key: value" a line`,
		"tls:\n\tkey: a":                          "line 2: found character that cannot start any token; the file has a tab",
		"admission: &a\n  admission: *a\n  x: 1s": "f.yaml:2: ",
	} {
		if _, err := load(t, file, Sources{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}
