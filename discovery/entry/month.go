package entry

import (
	"cmp"
	"strings"
)

// A monthTable holds, for each month, the ways in which its name starts.
type monthTable [12][]string

// monthPrefixes holds how each month's name starts in English, German, French, Spanish, Italian, Portuguese, Dutch
// and Russian, because generators call strftime in their server's locale. Derived ids depend on this table, so
// other languages go in the next.
var monthPrefixes = monthTable{
	{"jan", "jän", "ene", "gen", "янв"},
	{"feb", "fév", "fev", "фев"},
	{"mar", "mär", "mrz", "mrt", "maa", "мар"},
	{"apr", "avr", "abr", "апр"},
	{"may", "mai", "mag", "mei", "май", "мая"},
	{"jun", "juin", "giu", "июн"},
	{"jul", "juil", "lug", "июл"},
	{"aug", "aoû", "aou", "ago", "авг"},
	{"sep", "set", "сен"},
	{"oct", "okt", "ott", "out", "окт"},
	{"nov", "ноя"},
	{"dec", "dez", "déc", "dic", "дек"},
}

// moreMonthPrefixes adds Polish, Czech, Ukrainian, Turkish, Finnish, Hungarian, Romanian, Indonesian and the
// Scandinavian languages.
var moreMonthPrefixes = monthTable{
	{"sty", "led", "січ", "oca", "tammi", "ian"},
	{"lut", "úno", "лют", "şub", "helmi"},
	{"bře", "бер", "már"},
	{"kwi", "dub", "кві", "nis", "huhti", "ápr"},
	{"maj", "kvě", "тра", "touko", "máj"},
	{"cze", "čvn", "června", "чер", "haz", "kesä", "jún", "iun"},
	{"lip", "čvc", "července", "лип", "tem", "heinä", "júl", "iul"},
	{"sie", "srp", "серп", "ağu", "elo", "agu", "agt"},
	{"wrz", "zář", "вер", "eyl", "syys", "szep"},
	{"paź", "pazdz", "říj", "жов", "eki", "loka"},
	{"lis", "лис", "kas", "marras", "noi"},
	{"gru", "pro", "гру", "ara", "joulu", "des"},
}

// find returns the number of the month that a word in lower case names, or 0.
func (t *monthTable) find(word string) int {
	for i, prefixes := range t {
		for _, prefix := range prefixes {
			if strings.HasPrefix(word, prefix) {
				return i + 1
			}
		}
	}
	return 0
}

// monthOf returns the number of the month that a word in lower case names in any language, or 0.
func monthOf(word string) int {
	// The order matters for the Finnish "marras", which is not March.
	return cmp.Or(moreMonthPrefixes.find(word), monthPrefixes.find(word))
}

// lastMonthIn returns the number of the month that text names, or 0. The last month wins, because a weekday comes before
// it, and "mar" also means Tuesday in some languages.
func lastMonthIn(text string) int {
	month := 0
	for word := range words(text) {
		month = cmp.Or(monthOf(word), month)
	}
	return month
}
