package gate

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Browsers drop a cookie of over 4 KiB, and an ID token with many groups is larger.
// It is spread over cookies named Cookie, Cookie-1 and so on, and the first begins with their number.
const (
	cookieSize = 3800
	maxCookies = 9
)

func cookieName(part int) string {
	if part == 0 {
		return Cookie
	}
	return Cookie + "-" + strconv.Itoa(part)
}

// SetCookie gives a browser its token, or with "" takes it away.
func (c *Call) SetCookie(token string) {
	set := func(part int, value string) {
		cookie := http.Cookie{Name: cookieName(part), Value: value, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode}
		if value == "" {
			cookie.MaxAge = -1
		}
		c.Header.Add("Set-Cookie", cookie.String())
	}
	if len(token) <= cookieSize {
		set(0, token)
		return
	}
	parts := slices.Collect(slices.Chunk([]byte(token), cookieSize))
	set(0, strconv.Itoa(len(parts))+":"+string(parts[0]))
	for i := 1; i < len(parts); i++ {
		set(i, string(parts[i]))
	}
}

func cookieToken(r *http.Request) (token string, found bool) {
	first, err := r.Cookie(Cookie)
	if err != nil {
		return "", false
	}
	number, token, spread := strings.Cut(first.Value, ":")
	if !spread {
		return first.Value, true
	}
	count, _ := strconv.Atoi(number)
	for i := 1; i < min(count, maxCookies); i++ {
		if part, err := r.Cookie(cookieName(i)); err == nil {
			token += part.Value
		}
	}
	return token, true
}
