package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

var errBadDelta = errors.New("the pack has a malformed delta")

// delta is an object that is stored as changes to a base, named by its place in the pack or by its ID.
type delta struct {
	offset, baseOffset int64
	baseID             hash
	changes            span
}

// readPack streams a pack into o. Memory use does not depend on the size of any object.
func readPack(pack io.Reader, o *objects) error {
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return fmt.Errorf("reading the pack: %w", err)
	}
	if count > maxEntries {
		return errTooManyEntries
	}
	body := func(w io.Writer) error {
		_, _, err := scanner.NextObject(w)
		return err
	}
	atOffset := map[int64]hash{}
	// Deltas that wait, by the base that they wait for.
	byOffset, byID := map[int64][]delta{}, map[hash][]delta{}
	var ready []delta
	arrived := func(offset int64, id hash) {
		atOffset[offset] = id
		ready = append(append(ready, byOffset[offset]...), byID[id]...)
		delete(byOffset, offset)
		delete(byID, id)
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return fmt.Errorf("reading the pack: %w", err)
		}
		if header.Type.IsDelta() {
			d := delta{offset: header.Offset, baseOffset: header.OffsetReference, baseID: header.Reference}
			d.changes, err = o.spill(header.Length, io.Discard, body)
			ready = append(ready, d)
		} else {
			var id hash
			id, err = o.add(header.Type, header.Length, body)
			arrived(header.Offset, id)
		}
		if err != nil {
			return fmt.Errorf("reading the pack: %w", err)
		}
		for len(ready) > 0 {
			d := ready[len(ready)-1]
			ready = ready[:len(ready)-1]
			baseID := d.baseID
			if baseID.IsZero() {
				baseID = atOffset[d.baseOffset]
			}
			switch base, ok := o.find(baseID); {
			case ok:
				id, err := o.addPatched(base, d.changes)
				if err != nil {
					return err
				}
				arrived(d.offset, id)
			case d.baseID.IsZero():
				byOffset[d.baseOffset] = append(byOffset[d.baseOffset], d)
			default:
				byID[d.baseID] = append(byID[d.baseID], d)
			}
		}
	}
	if len(byOffset)+len(byID) > 0 {
		return errMissing
	}
	return nil
}

// addPatched applies a delta: two sizes, then orders to copy from the base or to insert bytes.
func (o *objects) addPatched(base, changes span) (hash, error) {
	var from io.ReaderAt = o.section(base)
	if base.size <= 1<<20 {
		data := make([]byte, base.size)
		if _, err := o.file.ReadAt(data, base.offset); err != nil {
			return hash{}, ErrDamaged
		}
		from = bytes.NewReader(data)
	}
	orders := bufio.NewReaderSize(o.section(changes), 512)
	baseSize, err1 := binary.ReadUvarint(orders)
	size, err2 := binary.ReadUvarint(orders)
	if err1 != nil || err2 != nil || baseSize != uint64(base.size) {
		return hash{}, errBadDelta
	}
	return o.add(base.kind, int64(size), func(w io.Writer) error {
		buffer := make([]byte, min(size+1, 32<<10))
		for left := int64(size); left > 0; {
			part, length, err := nextOrder(orders, from)
			if err != nil || length == 0 || length > left {
				return errBadDelta
			}
			if n, err := io.CopyBuffer(w, part, buffer); err != nil {
				return err
			} else if n != length {
				return errBadDelta
			}
			left -= length
		}
		return nil
	})
}

func nextOrder(orders *bufio.Reader, base io.ReaderAt) (part io.Reader, length int64, err error) {
	order, err := orders.ReadByte()
	if err != nil || order < 0x80 {
		return io.LimitReader(orders, int64(order)), int64(order), err
	}
	// Each of seven bits says whether a byte follows: four of the offset, three of the length.
	var fields uint64
	for bit := range 7 {
		if order&(1<<bit) != 0 {
			b, err := orders.ReadByte()
			if err != nil {
				return nil, 0, err
			}
			fields |= uint64(b) << (8 * bit)
		}
	}
	if length = int64(fields >> 32); length == 0 {
		length = 0x10000
	}
	return io.NewSectionReader(base, int64(uint32(fields)), length), length, nil
}
