package device

import (
	"context"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// printState is the part of a queue that collects what its kernels print. They write
// to the log of a fault record, which is read and emptied once they have finished.
type printState struct {
	logs []watch
	// printed waits for the next wait. It came from printedWords of the logs, and from
	// command printedFrom on, which is 0 if there is nothing to come.
	printed      []byte
	printedWords int
	printedFrom  uint64
}

const droppedLines = "(the kernels printed more than 256 KiB of values before this wait; the rest is left out)\n"

func (d *Device) SetOutput(w io.Writer) {
	d.core.Lock()
	defer d.core.Unlock()
	d.session.output = w
}

// AwaitPrints waits for the handle's streams whose kernels may have printed, and writes that.
// It serves a script that has failed already, so it drops errors.
func (d *Device) AwaitPrints(ctx context.Context) {
	d.core.Lock()
	defer d.core.Unlock()
	for _, q := range slices.Clone(d.queues) {
		if q.printedFrom != 0 && d.core.Usable() == nil {
			_ = q.deliverPrints(ctx, q.seq)
		}
	}
}

func hasLog(record *Allocation) bool { return record.Region().Size >= kernel.LogRecordSize }

// notePrint notes that the last command may write to record's log.
func (q *Queue) notePrint(record *Allocation) {
	if q.printedFrom == 0 {
		q.printedFrom = q.seq
	}
	if i := slices.IndexFunc(q.logs, func(w watch) bool { return w.record == record }); i >= 0 {
		q.logs[i].last = q.seq
		return
	}
	record.Retain()
	q.logs = append(q.logs, watch{record: record, first: q.seq, last: q.seq})
}

// inTheWayOf returns the command that has to finish before another may print to log,
// or 0. A log is read whole, so it takes no more lines once a later one has any.
func (q *Queue) inTheWayOf(log *Allocation) uint64 {
	for _, w := range q.logs[:max(len(q.logs)-1, 0)] {
		if w.record == log {
			return w.last
		}
	}
	return 0
}

// collectPrints follows inspectFaults.
func (q *Queue) collectPrints() {
	q.logs = slices.DeleteFunc(q.logs, func(w watch) bool {
		if w.last > q.completed {
			return false
		}
		q.readLog(w.record)
		w.record.Release()
		return true
	})
	// So that reading a result counts as a wait, even if its kernel has finished.
	q.clean = min(q.clean, q.printedFrom-1)
}

func (q *Queue) readLog(record *Allocation) {
	words := unsafe.Slice((*uint32)(unsafe.Pointer(&record.Region().bytes()[0])), kernel.LogRecordSize/4)
	used := int(words[kernel.LogUsed])
	log, before := slices.Clone(words[kernel.LogStart:][:min(used, kernel.LogWords)]), q.printedWords // a mailbox is slow to read
	for at := 0; at+kernel.EntryValues <= len(log); {
		size := int(log[at+kernel.EntryWords])
		if size < kernel.EntryValues || before+at+size > kernel.LogWords || at+size > len(log) {
			break
		}
		entry, text := log[at:at+size], "(a line from a kernel that is no longer loaded)"
		if m := q.dev.modulesByID[entry[kernel.EntryProgram]]; m != nil && int(entry[kernel.EntrySite]) < len(m.sites) {
			text = kernel.Line(m.sites[entry[kernel.EntrySite]].Text, entry[kernel.EntryValues:])
		}
		q.printed, at = append(append(q.printed, text...), '\n'), at+size
	}
	q.printedWords = min(before+used, kernel.LogWords+1)
	clear(words[kernel.LogUsed : kernel.LogStart+len(log)])
}

// deliverPrints writes what was printed up to command seq, which has finished. It also
// waits for the later commands that print to the same logs.
func (q *Queue) deliverPrints(ctx context.Context, seq uint64) error {
	for len(q.logs) > 0 && q.logs[0].first <= seq {
		if err := q.await(ctx, q.logs[0].last); err != nil {
			return err
		}
	}
	text := string(q.printed)
	if q.printedWords > kernel.LogWords {
		text += droppedLines
	}
	if q.printState = (printState{logs: q.logs}); len(q.logs) > 0 {
		q.printedFrom = q.logs[0].first
	}
	if q.inspectFaults(); text == "" {
		return nil
	}
	d, output := q.dev, q.session.output
	d.Leave()
	var err error
	if output != nil {
		_, err = io.WriteString(output, text)
	} else {
		for line := range strings.Lines(text) {
			d.machine.rt.log().Info(strings.TrimSuffix(line, "\n"))
		}
	}
	return firstError(d.Rejoin(), base.Prefix(err, "cannot write what a kernel printed"))
}
