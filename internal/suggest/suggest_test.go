package suggest

import "testing"

func TestHint(t *testing.T) {
	for _, c := range []struct {
		name  string
		valid []string
		want  string
	}{
		{"chanel", []string{"page", "channel"}, `; did you mean "channel"? (have page, channel)`},
		{"revenue", []string{"page", "id"}, " (have page, id)"},
		{"page", nil, " (there are none)"},
	} {
		if got := Hint(c.name, c.valid); got != c.want {
			t.Errorf("Hint(%q, %q) = %q, want %q", c.name, c.valid, got, c.want)
		}
	}
}
