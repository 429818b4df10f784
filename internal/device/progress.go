package device

import (
	"context"
	"io"
	"log/slog"
)

// task logs, at debug level, how far something that may take long has come. Each
// record has the task's name as its message, and the attribute "progress": 0 at
// the start, a fraction where that is known, and 1 at the end.
type task struct {
	logger      *slog.Logger
	name        string
	done, total int64
}

func (rt *Runtime) startTask(name string) *task {
	t := &task{logger: rt.log(), name: name}
	t.report(0)
	return t
}

func (t *task) report(progress float64) {
	t.logger.LogAttrs(context.Background(), slog.LevelDebug, t.name, slog.Float64("progress", progress))
}

func (t *task) end() { t.report(1) }

// countingReader adds what it reads to a task.
type countingReader struct {
	io.Reader
	*task
}

func (r countingReader) Read(dst []byte) (int, error) {
	n, err := r.Reader.Read(dst)
	before := r.done
	if r.done += int64(n); r.done < r.total && r.done/hostPiece != before/hostPiece {
		r.report(float64(r.done) / float64(r.total))
	}
	return n, err
}
