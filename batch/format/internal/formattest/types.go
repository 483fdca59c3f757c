package formattest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Country reads itself from two letters in any case, and panics at "!!".
type Country string

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Country) UnmarshalText(text []byte) error {
	if string(text) == "!!" {
		panic("a bug")
	}
	if len(text) != 2 {
		return fmt.Errorf("%q is no country", text)
	}
	*c = Country(strings.ToUpper(string(text)))
	return nil
}

// Status reads itself from a name, or from ten times its value.
type Status int

var statuses = []string{"NEW", "PAID", "NA"}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Status) UnmarshalJSON(text []byte) error {
	for i, name := range statuses {
		if slices.Contains([]string{`"` + name + `"`, fmt.Sprint(10 * i)}, string(text)) {
			*s = Status(i)
			return nil
		}
	}
	return fmt.Errorf("%s is no status", text)
}

// MarshalJSON implements json.Marshaler.
func (s Status) MarshalJSON() ([]byte, error) { return json.Marshal(statuses[s]) }

// Month is a time that reads itself from "01/2026".
type Month struct{ time.Time }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Month) UnmarshalJSON(text []byte) (err error) {
	m.Time, err = time.Parse(`"01/2006"`, string(text))
	return err
}

// Size is a struct that reads itself from "3x4".
type Size struct{ Width, Height int }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%dx%d", &s.Width, &s.Height)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%dx%d", s.Width, s.Height), nil }
