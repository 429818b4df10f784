package device

import (
	"bytes"
	"context"
	"encoding/binary"
	goruntime "runtime"
	"slices"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Copies between the host and memory that it cannot map go through the staging
// ring: stagingSize bytes of pinned memory at most, reused piece by piece.
const (
	stagingSize  = 64 << 20
	stagingPiece = 4 << 20
	// smallCopy is the most that the host copies without letting go of the lock.
	smallCopy = 64 << 10
	// Eight threads fill a PCIe 5 link. Two at least overlap the host's copy with
	// the transfer.
	mostCopiers = 8
)

// writerOf picks the queue for the host's write to r: the one that is working on
// it, which saves a wait between streams, or else the implicit one.
func (b *Buffer) writerOf(r Region) (*Queue, error) {
	// Making the implicit stream sweeps, and this may be the buffer's last use.
	defer goruntime.KeepAlive(b)
	d, a := b.dev, r.access(true)
	if u := a.blocker(); u != nil && u.q.dev == d.core && !u.q.closed {
		return u.q, nil
	}
	return d.Queue()
}

// hostCopy copies between host slices that the caller keeps valid.
func (d *Core) hostCopy(dst, src []byte) error {
	if len(src) <= smallCopy {
		copy(dst, src)
		return nil
	}
	d.Leave()
	copy(dst, src)
	return d.Rejoin()
}

// Upload writes data to r, which is not empty. It waits for no work but what
// holds the staging ring.
func (q *Queue) Upload(ctx context.Context, r Region, data []byte) error {
	d := q.dev
	q.Retain()
	r.Alloc.Retain()
	defer q.Release()
	defer r.Alloc.Release()
	a := r.access(true)
	if err := q.redeem(ctx, a); err != nil {
		return err
	}
	if host := r.bytes(); host != nil && a.blocker() == nil {
		return d.hostCopy(host, data)
	}
	return transfer{q: q, device: r, host: data, upload: true}.run(ctx)
}

// download waits for the work that writes r, which is not empty, and reads it.
func (d *Core) download(ctx context.Context, dst []byte, r Region) error {
	r.Alloc.Retain()
	defer r.Alloc.Release()
	a := r.access(false)
	var few [4]use
	writers := few[:0]
	for _, u := range r.Alloc.uses {
		if u.conflicts(&a) && u.seq > u.q.clean {
			writers = append(writers, u)
		}
	}
	settle := func() error {
		for _, u := range writers {
			if err := u.q.sync(ctx, u.seq); err != nil {
				return err
			}
		}
		return firstError(d.Usable(), a.checkRead(ctx))
	}
	// A small read follows its writer down the same stream, and so waits once.
	var q *Queue
	if u := a.blocker(); u != nil && u.q.dev == d && !u.q.closed && r.Size <= smallCopy && r.bytes() == nil {
		q = u.q
	} else if err := settle(); err != nil {
		return err
	}
	if host := r.bytes(); host != nil {
		return d.hostCopy(dst, host)
	}
	if q == nil && d.reader == nil {
		var err error
		if d.reader, err = d.newQueue(d.info.Priority); err != nil {
			return err
		}
	}
	if q == nil {
		q = d.reader
	}
	q.Retain()
	defer q.Release()
	err := firstError(transfer{q: q, device: r, host: dst}.run(ctx), settle())
	if base.KindOf(err) == base.FailedPrecondition {
		clear(dst) // the bytes turned out to be spoilt
	}
	return err
}

// transfer is a copy between the host and a device, through the staging ring.
// Whoever runs it retains its queue and its memory.
type transfer struct {
	q      *Queue
	device Region
	host   []byte
	upload bool
}

func (t transfer) run(ctx context.Context) error {
	if t.device.Size <= smallCopy {
		return t.movePiece(ctx, 0)
	}
	return t.inPieces(ctx)
}

func (t transfer) movePiece(ctx context.Context, at int64) error {
	q, d, size := t.q, t.q.dev, min(t.device.Size-at, stagingPiece)
	staging, err := d.allocate(ctx, q, &d.staging, size, nil)
	if err != nil {
		return err
	}
	defer staging.Release()
	piece, device, host := staging.Region(), t.device.Slice(at, size), t.host[at:at+size]
	if t.upload {
		if err := d.hostCopy(piece.bytes(), host); err != nil {
			return err
		}
		if err := q.copy(ctx, device, piece); err != nil || size <= smallCopy {
			return err
		}
		return q.flush(q.seq)
	}
	if err := q.copy(ctx, piece, device); err != nil {
		return err
	}
	if err := q.await(ctx, q.seq); err != nil {
		return err
	}
	return d.hostCopy(host, piece.bytes())
}

// inPieces moves a large transfer on several goroutines.
func (t transfer) inPieces(ctx context.Context) error {
	d, size := t.q.dev, t.device.Size
	var next int64
	var failed error // the device's lock guards both
	copier := func() {
		for done := false; !done; {
			var err error
			select {
			case d.pieces <- struct{}{}:
			case <-ctx.Done():
				err = base.FromContext(ctx)
			}
			token := err == nil
			d.Lock()
			failed = firstError(failed, err, d.Usable())
			if at := next; failed == nil && at < size {
				next += stagingPiece
				err = t.movePiece(ctx, at)
				failed = firstError(failed, err)
			}
			done = failed != nil || next >= size
			d.Unlock()
			if token {
				<-d.pieces
			}
		}
	}
	d.Leave()
	var others sync.WaitGroup
	for range min(int((size-1)/stagingPiece), min(max(goruntime.GOMAXPROCS(0), 2), mostCopiers)-1) {
		others.Go(copier)
	}
	copier()
	others.Wait()
	closed := d.Rejoin()
	return firstError(failed, closed)
}

// Zero clears a whole new allocation.
func (q *Queue) Zero(ctx context.Context, r Region) error {
	if a, host := r.access(true), r.bytes(); host != nil && r.Size <= smallCopy && a.blocker() == nil {
		clear(host)
		return nil
	}
	// The allocation's padding takes the bytes that round the size up.
	return q.fillWords(ctx, r.Slice(0, base.AlignUp(r.Size, 4)), 0)
}

func (q *Queue) fillWords(ctx context.Context, r Region, word uint32) error {
	w := q.dev.newWork(driver.OpFill)
	defer q.dev.recycle(w)
	w.Word = word
	w.add(r, true)
	return q.submit(ctx, w)
}

// Fill repeats an element over r, which is aligned to it and not empty. Drivers
// fill only whole words with one 32-bit value; the rest is copied.
func (q *Queue) Fill(ctx context.Context, r Region, element []byte) error {
	q.Retain()
	r.Alloc.Retain()
	defer q.Release()
	defer r.Alloc.Release()
	upload := func(part Region) error {
		if part.Size == 0 {
			return nil
		}
		return q.Upload(ctx, part, bytes.Repeat(element, int(part.Size)/len(element)))
	}
	eight := bytes.Repeat(element, 8/len(element))
	if !slices.Equal(eight[:4], eight[4:]) {
		done := min(r.Size, smallCopy)
		err := upload(r.Slice(0, done))
		for ; err == nil && done < r.Size; done *= 2 {
			size := min(done, r.Size-done)
			err = q.copy(ctx, r.Slice(done, size), r.Slice(0, size))
		}
		return err
	}
	head := min(base.AlignUp(r.Offset, 4)-r.Offset, r.Size)
	body := (r.Size - head) / 4 * 4
	err := upload(r.Slice(0, head))
	if err == nil && body > 0 {
		err = q.fillWords(ctx, r.Slice(head, body), binary.LittleEndian.Uint32(eight))
	}
	if err == nil {
		err = upload(r.Slice(head+body, r.Size-head-body))
	}
	return err
}
