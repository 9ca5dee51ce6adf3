package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/wire"
)

// JSON is held as the body, as the decoder's buffer, unquoted and decoded.
var (
	jsonFormat    = format{"a request", intake.MaxMessage, 4}
	lastingFormat = format{"a request", intake.MaxLasting * 4 / 3, 4} // in base64
)

// maxDepth is far deeper than any request is.
const maxDepth = 32

// weigh takes room for the elements of some JSON, of which three bytes can be a whole entry.
func weigh(ctx context.Context, data []byte, take taker) error {
	var (
		n, depth int64
		inArray  uint64 // a bit for each level, the innermost lowest
		quoted   bool
	)
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '[' || b == '{':
			if inArray, depth = inArray<<1, depth+1; depth > maxDepth {
				return invalid("the request is nested too deeply")
			} else if b == '[' {
				inArray, n = inArray|1, n+1
			}
		case b == ']' || b == '}':
			inArray, depth = inArray>>1, depth-1
		case b == ',':
			n += int64(inArray & 1)
		}
	}
	if n > lattice.MaxBatchEntries+1 {
		return fmt.Errorf("%w: a batch has %d entries, and the limit is %d", lattice.ErrTooLarge, n, lattice.MaxBatchEntries)
	}
	return take(ctx, 2*wire.ElementBytes*n)
}

// decodeProto takes no text for an empty message.
func decodeProto(ctx context.Context, data []byte, into proto.Message, take taker) error {
	if err := weigh(ctx, data, take); err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if err := protojson.Unmarshal(data, into); err != nil {
		return invalid("the body is not a %s in protobuf's JSON: %.300v", proto.MessageName(into), err)
	}
	return nil
}

func decodeBatch(ctx context.Context, data []byte, take taker) (b batchJSON, _ error) {
	if err := weigh(ctx, data, take); err != nil {
		return b, err
	}
	if !utf8.Valid(data) || hasHalfPair(data) { // The decoder would change it silently.
		return b, invalid("the body is not UTF-8; send other bytes in key_base64 and value_base64")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err := d.Decode(&b)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return b, invalid(`the body is not a batch, as {"ops": [...]} is: it has a JSON %s at %q`, wrong.Value, "."+wrong.Field)
	} else if err != nil {
		return b, invalid(`the body is not a batch, as {"ops": [...]} is: %.300s`, strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return b, invalid("the body goes on after its batch")
	}
	return b, nil
}

// hasHalfPair reports whether some JSON escapes a surrogate alone, as Python does a byte that is not UTF-8.
func hasHalfPair(data []byte) bool {
	escaped := func(i int) rune {
		if i+6 > len(data) || data[i] != '\\' || data[i+1] != 'u' {
			return 0
		}
		r, _ := strconv.ParseUint(string(data[i+2:i+6]), 16, 16) // What is malformed is left for the decoder.
		return rune(r)
	}
	for i := 0; i < len(data); i++ {
		if data[i] != '\\' {
			continue
		}
		if r := escaped(i); utf16.IsSurrogate(r) {
			if i += 6; utf16.DecodeRune(r, escaped(i)) == utf8.RuneError {
				return true
			}
		}
		i++
	}
	return false
}
