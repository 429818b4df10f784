package tensorfile

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const (
	// maxDeflateRatio is the most that deflate can shrink anything: two bits
	// stand for 258 bytes.
	maxDeflateRatio = 1032
	// maxDirectory bounds an archive's list of members, which package zip keeps
	// in five times the memory. An entry that gorun writes takes up to
	// maxEntryOverhead bytes of it besides the tensor's name.
	maxDirectory     = 64 << 20
	maxEntryOverhead = 96
	encryptedFlag    = 1
	macFolder        = "__MACOSX/"
)

// member is an array in an archive, whose sizes fit the file.
type member struct {
	*zip.File
	name   string // the tensor's
	offset int64  // of its stored bytes
}

// comment is how an archive keeps metadata: as JSON in its comment, which NumPy
// passes over.
type comment struct {
	Metadata metadata `json:"__metadata__"`
}

var errLongDirectory = base.Invalidf("the archive's list of members is larger than the limit of %s", base.FormatSize(maxDirectory))

// rationed fails once more than left bytes have been read, until it is lifted.
type rationed struct {
	io.ReaderAt
	left   int
	lifted bool
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if !r.lifted {
		if r.left -= len(p); r.left < 0 {
			return 0, errLongDirectory
		}
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func readNPZ(r io.ReaderAt, size, room int64) (File, error) {
	const search = 128 << 10 // what finding the list may take
	ration := &rationed{ReaderAt: r, left: maxDirectory + search}
	archive, err := zip.NewReader(ration, size)
	if ration.lifted = true; ration.left < 0 {
		return File{}, errLongDirectory
	}
	// Names are never used as paths here, so none is insecure.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		if start := startOf(r, size); !strings.HasPrefix(string(start), "PK") {
			return File{}, fileio.NotA(".npz", start)
		}
		return File{}, base.Invalidf("the archive is cut short or damaged: %w", err)
	}
	members, err := listMembers(archive, size)
	if err != nil {
		return File{}, err
	}
	tensors, inflated := make([]Tensor, len(members)), int64(0)
	for i, m := range members {
		if tensors[i], err = readNPY(m.open, int64(m.UncompressedSize64)); err != nil {
			return File{}, inTensor(m.name, err)
		}
		tensors[i].Name = m.name
		if m.Method == zip.Deflate {
			n, _ := tensors[i].bytes() // 0 for a type that is lacking
			inflated += n
		}
		if inflated > room {
			return File{}, base.Errorf(base.OutOfMemory, "it inflates to at least %s, and the limit is %s", base.FormatSize(inflated), base.FormatSize(room))
		}
	}
	// The slow check comes after all the quick ones.
	for i, m := range members {
		if tensors[i].Type == base.NoType {
			continue
		}
		if err := m.checkInflatedSize(); err != nil {
			return File{}, inTensor(m.name, err)
		}
	}
	var note comment
	_ = json.Unmarshal([]byte(archive.Comment), &note) // an archiver's own comment is no metadata
	return File{Tensors: tensors, Metadata: note.Metadata}, nil
}

// listMembers returns the arrays in the order of their bytes. No two share any,
// so together they inflate to at most maxDeflateRatio times the file.
func listMembers(archive *zip.Reader, size int64) ([]member, error) {
	var members []member
	seen := nameSet{}
	for _, f := range archive.File {
		// Archivers add entries for folders, and macOS for its own attributes.
		if strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, macFolder) {
			continue
		}
		m := member{File: f, name: strings.TrimSuffix(f.Name, ".npy")}
		if err := seen.add(m.name); err != nil {
			return nil, err
		}
		if err := m.locate(size); err != nil {
			return nil, inTensor(m.name, err)
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(members); i++ {
		if a, b := members[i-1], members[i]; a.offset+int64(a.CompressedSize64) > b.offset {
			return nil, base.Invalidf("the tensors %s and %s overlap in the archive", base.Quote(a.name), base.Quote(b.name))
		}
	}
	return members, nil
}

// locate finds the member's bytes, and checks its sizes against the file's.
func (m *member) locate(size int64) (err error) {
	if m.Flags&encryptedFlag != 0 {
		return base.Errorf(base.Unsupported, "it is encrypted")
	}
	if m.Method != zip.Store && m.Method != zip.Deflate {
		return base.Errorf(base.Unsupported, "got the zip compression method %d, want none (0) or deflate (8), as NumPy writes", m.Method)
	}
	if m.offset, err = m.DataOffset(); err != nil {
		return base.Invalidf("its place in the archive is damaged: %w", err)
	}
	stored, inflated := m.CompressedSize64, m.UncompressedSize64
	if m.offset < 0 || m.offset > size || stored > uint64(size-m.offset) {
		return base.Invalidf("the archive claims %d bytes at offset %d, but the file holds %d", stored, m.offset, size)
	}
	if m.Method == zip.Store && inflated != stored || inflated > min(stored*maxDeflateRatio, base.MaxSize) {
		return base.Invalidf("the archive claims %d bytes, which the %d that it stores cannot hold", inflated, stored)
	}
	return nil
}

func (m member) open() (io.ReadCloser, error) {
	src, err := m.Open()
	if err != nil {
		return nil, unreadable(err)
	}
	return exactly(src, int64(m.UncompressedSize64))
}

// checkInflatedSize inflates the member, the only way to learn its true size.
func (m member) checkInflatedSize() error {
	if m.Method == zip.Store {
		return nil
	}
	src, err := m.open()
	if err != nil {
		return err
	}
	defer src.Close()
	_, err = io.Copy(io.Discard, src)
	return err
}

// safeMemberName reports whether the name is read back unchanged, and an
// archiver would unpack it inside its folder.
func safeMemberName(name string) bool {
	return !strings.ContainsAny(name, "\\\x00") && !strings.Contains("/"+name, "/../") &&
		!strings.HasPrefix(name, "/") && !strings.HasPrefix(name, macFolder)
}

// npz stores without compression, as numpy.savez does. The zip writer turns to
// zip64 where a size, an offset or the count needs it.
func (w *writer) npz(tensors []Tensor, meta metadata) error {
	archive := zip.NewWriter(w)
	if len(meta) > 0 {
		text, err := json.Marshal(comment{meta})
		if err != nil {
			return err
		}
		if archive.SetComment(string(text)) != nil {
			return base.Invalidf("got %d bytes of metadata, want at most %d in a .npz file; leave it out, or save a .safetensors file",
				len(text), math.MaxUint16)
		}
	}
	epoch := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, t := range tensors {
		dst, err := archive.CreateHeader(&zip.FileHeader{Name: t.Name + ".npy", Method: zip.Store, Modified: epoch})
		if err != nil {
			return err
		}
		if err := w.npy(dst, t); err != nil {
			return err
		}
	}
	return archive.Close()
}
