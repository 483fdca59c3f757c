package format

// Strict reads CSV as RFC 4180 has it, with no guess at what a row is for. The header is the first
// line, and every record below it is a row, even one that looks like totals or like the header.
// Text keeps the spaces around it.
func Strict() Option { return optionFunc(func(s *settings) { s.strict = true }) }

// Currency names the currency of the given CSV columns, or of all others if none is given, by its
// sign or its ISO 4217 code. A row with an amount in another currency is then refused.
func Currency(name string, columns ...string) Option {
	return optionFunc(func(s *settings) {
		if s.currencies == nil {
			s.currencies = map[string]string{}
		}
		if len(columns) == 0 {
			s.currencies[""] = name
		}
		for _, column := range columns {
			s.currencies[column] = name
		}
	})
}

// AnyCurrency is the name for [Currency] that takes amounts in every currency. It is for input
// whose keys keep the currencies apart.
const AnyCurrency = "any"
