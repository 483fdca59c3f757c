package registry

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// contract is what a data contract adds to a schema: rules that the producer's serializer
// applies, and tags that say to which fields.
type contract struct {
	Rules struct {
		Domain   []rule `json:"domainRules"`
		Encoding []rule `json:"encodingRules"`
	} `json:"ruleSet"`
	Metadata struct {
		// Tags is by a pattern for the full names of fields.
		Tags map[string][]string `json:"tags"`
	} `json:"metadata"`
}

type rule struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Tags     []string `json:"tags"`
	Disabled bool     `json:"disabled"`
}

func (c contract) sameAs(other contract) bool { return reflect.DeepEqual(c, other) }

// PayloadRule returns the name of a rule by which producers encrypt, or otherwise encode, whole payloads.
func (s *Schema) PayloadRule() (name string, found bool) {
	for _, r := range s.contract.Rules.Encoding {
		if !r.Disabled {
			return r.Name, true
		}
	}
	return "", false
}

// FieldRule returns the name of a rule by which producers encrypt a field of strings or bytes.
// It takes the field's full name, such as "shop.Order.card", and the tags that the schema's text gives it.
func (s *Schema) FieldRule(field string, inlineTags []string) (name string, found bool) {
	for _, r := range s.contract.Rules.Domain {
		if r.Type != "ENCRYPT" || r.Disabled {
			continue
		}
		tagged := func(tag string) bool { return slices.Contains(inlineTags, tag) || s.contract.tags(field, tag) }
		// A rule without tags is for every field.
		if len(r.Tags) == 0 || slices.ContainsFunc(r.Tags, tagged) {
			return r.Name, true
		}
	}
	return "", false
}

// wildcards translates a quoted pattern. Only a double star crosses a dot.
var wildcards = strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^.]*`, `\?`, `[^.]`)

// tags reports whether the metadata gives a field a tag.
func (c contract) tags(field, tag string) bool {
	for pattern, tags := range c.Metadata.Tags {
		if !slices.Contains(tags, tag) {
			continue
		}
		expression := wildcards.Replace(regexp.QuoteMeta(strings.TrimPrefix(pattern, ".")))
		if regexp.MustCompile("^" + expression + "$").MatchString(field) {
			return true
		}
	}
	return false
}
