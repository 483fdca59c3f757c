package drpc

import (
	"errors"
	"net/url"
	"testing"
)

// FuzzArguments sends any function and arguments in both forms of URL, and the same bytes as a raw one.
func FuzzArguments(f *testing.F) {
	f.Add("reach", "a/b?c=%2F&args=+\xff")
	f.Fuzz(func(t *testing.T, function, args string) {
		path := Prefix + url.PathEscape(function)
		for _, target := range []string{path + "/" + url.PathEscape(args), path + "?args=" + url.QueryEscape(args)} {
			u, err := url.ParseRequestURI(target)
			if err != nil {
				t.Fatal(err)
			}
			if gotFunction, gotArgs, err := parseURL(u); err != nil || gotFunction != function || gotArgs != args {
				t.Fatalf("%s: got %q, %q, %v", target, gotFunction, gotArgs, err)
			}
		}
		if u, err := url.ParseRequestURI(Prefix + args); err == nil {
			_, _, _ = parseURL(u) // any answer but a panic
		}
	})
}

// FuzzRelayedAnswer wants whatever is taken from another worker to be passed on as the same bytes.
func FuzzRelayedAnswer(f *testing.F) {
	f.Add(pack([]byte("42"), nil))
	f.Add(pack(nil, ErrTimeout))
	f.Fuzz(func(t *testing.T, message []byte) {
		result, err := unpack(message)
		if again := pack(result, err); !errors.Is(err, errMalformed) && string(again) != string(message) {
			t.Fatalf("%q became %q", message, again)
		}
	})
}
