package manual

import (
	"regexp"
	"strings"
)

// A command is one that a page tells its reader to type.
type command struct {
	excerpt
	// shown is what the page says that it prints, if it is in a console block.
	shown   string
	console bool
}

var comment = regexp.MustCompile(`(^|\s+)#.*`)

// commands splits a block at its line ends, but for those after a backslash.
func (b block) commands() (all []command) {
	if b.language != "sh" && b.language != "console" {
		return nil
	}
	console, continued := b.language == "console", false
	for i, line := range strings.Split(b.text, "\n") {
		typed, prompted := strings.CutPrefix(line, "$ ")
		typed = comment.ReplaceAllString(typed, "")
		switch {
		case continued:
			all[len(all)-1].text += "\n" + typed
		case console && !prompted && len(all) > 0:
			all[len(all)-1].shown += line + "\n"
			continue
		case typed != "":
			all = append(all, command{excerpt: excerpt{typed, b.path, b.line + i}, console: console})
		}
		continued = strings.HasSuffix(typed, `\`)
	}
	return all
}

func (p page) commands() (all []command) {
	for _, b := range p.blocks {
		all = append(all, b.commands()...)
	}
	return all
}
