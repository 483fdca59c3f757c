package file_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAnEditThatKeepsTheLengthIsNoticed(t *testing.T) {
	text := numbered("line", 1000, 4000)
	edited := strings.Replace(text, "line2500", "line9999", 1)
	for _, follow := range []bool{false, true} {
		for name, edit := range map[string]func(*job){
			"in place":     func(j *job) { j.overwrite("in", edited) },
			"as a new one": func(j *job) { j.replace("in", edited+"more\n") },
		} {
			scenario(t, fmt.Sprint(name, ", follow ", follow), "in", follow, func(j *job) {
				j.write("in", text)
				j.take(2000)
				j.stop()
				j.expect(text)
				j.age("in", -1)
				j.expect(text)

				edit(j)
				j.expectRefusal("was replaced or edited")
				j.write("in", text+"more\n")
				j.expect(text, "more")
			})
		}
	}
}

// overwrite changes a file without ever making it shorter.
func (j *job) overwrite(name, text string) {
	f, err := os.OpenFile(j.path(name), os.O_WRONLY, 0)
	j.must(err)
	_, err = f.WriteString(text)
	j.must(errors.Join(err, f.Close()))
}
