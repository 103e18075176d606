package render

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// decodeText undoes what editors do to a text file: it returns UTF-8 with LF line ends and no byte order marks.
func decodeText(data []byte) []byte {
	if e := wideEncoding(data); e != nil {
		if decoded, err := e.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	for bytes.HasPrefix(data, bom) {
		data = data[len(bom):]
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		for _, end := range []string{"\r\r\n", "\r\n", "\r"} {
			data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
		}
	}
	if joined := []byte("\n\ufeff"); bytes.Contains(data, joined) { // files put together with cat
		data = bytes.ReplaceAll(data, joined, []byte("\n"))
	}
	return bytes.TrimRight(data, "\x1a\x00")
}

var bom = []byte("\ufeff")

// wideEncoding goes by the mark, or as YAML does by the zeros around a first character in ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	begins := func(s string) bool { return bytes.HasPrefix(data, []byte(s)) }
	switch {
	case begins("\xff\xfe\x00\x00") || bytes.HasPrefix(data[1:], []byte("\x00\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case begins("\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case begins("\xff\xfe") || data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case begins("\xfe\xff") || data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// CleanText is decodeText for a file that is about to be parsed. A legacy
// encoding is refused, because which one it is can only be guessed.
func CleanText(file string, data []byte) ([]byte, error) {
	data = decodeText(data)
	for at := 0; at < len(data); {
		r, size := rune(data[at]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(data[at:])
		}
		switch {
		case r == utf8.RuneError && size == 1:
			return nil, errorAt(file, lineAt(data, at), "the byte 0x%02X is not UTF-8: save the file as UTF-8", data[at])
		case r < ' ' && r != '\n' && r != '\t':
			return nil, errorAt(file, lineAt(data, at), "the control character 0x%02X is not allowed", r)
		}
		at += size
	}
	if len(data) > 0 && data[len(data)-1] != '\n' {
		// Without it, a block of text that ends the file would lose its own last newline.
		data = append(data[:len(data):len(data)], '\n')
	}
	return data, nil
}
