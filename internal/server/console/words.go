package console

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// tone is a class of states. Each has its own icon as well as its own colour.
type tone string

const (
	good    tone = "good"
	bad     tone = "bad"
	busy    tone = "busy"
	drift   tone = "drift"
	warn    tone = "warn"
	paused  tone = "paused"
	unknown tone = "unknown"
)

// state is a word of a status, as a badge.
type state struct {
	Word string
	Tone tone
}

var tones = func() map[string]tone {
	byWord := map[string]tone{}
	for t, words := range map[tone]string{
		good:   "healthy synced succeeded deployed running ready complete",
		bad:    "degraded failed error syncfailed rejected down orphaned",
		busy:   "progressing syncing deleting terminating pending-install pending-upgrade pending-rollback uninstalling",
		drift:  "outofsync",
		warn:   "missing pending",
		paused: "suspended superseded uninstalled waiting shutdown remove",
	} {
		for word := range strings.FieldsSeq(words) {
			byWord[word] = t
		}
	}
	return byWord
}()

// stateOf takes any of the API's string types.
func stateOf(status any) state {
	word := cmp.Or(fmt.Sprint(status), "Unknown")
	return state{strings.ToUpper(word[:1]) + strings.ReplaceAll(word[1:], "-", " "), cmp.Or(tones[strings.ToLower(word)], unknown)}
}

// urgency orders tones, with what needs attention first.
var urgency = map[tone]int{bad: 0, warn: 1, unknown: 2, drift: 3, busy: 4, paused: 5, good: 6}

var digestForm = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{7})[0-9a-f]{33,}$`)

func shortRevision(revision string) string { return digestForm.ReplaceAllString(revision, "$1") }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// sentence gives a message its capital, unless it begins with something that may be a name.
func sentence(message string) string {
	word, _, _ := strings.Cut(message, " ")
	if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" {
		return message
	}
	return strings.ToUpper(message[:1]) + message[1:]
}

// phrase is text, and the command that follows it.
type phrase struct{ Text, Command string }

var quotedCommand = regexp.MustCompile("`(slipway [^`\n]+)`")

// phrases splits a message at the commands that it recommends.
func phrases(message string) (all []phrase) {
	at := 0
	for _, found := range quotedCommand.FindAllStringSubmatchIndex(message, -1) {
		all, at = append(all, phrase{message[at:found[0]], message[found[2]:found[3]]}), found[1]
	}
	return append(all, phrase{Text: message[at:]})
}

// isWebAddress reports whether text from a cluster may be a link.
func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

var userInfo = regexp.MustCompile(`^(\w+://)[^/]*@`)

// withoutCredentials takes a password out of a repository's address.
func withoutCredentials(address string) string { return userInfo.ReplaceAllString(address, "$1") }
