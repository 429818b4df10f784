package tensorfile

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const maxIndex = maxSafetensorsHeader

// IsIndex reports whether a path names the index of a sharded checkpoint.
func IsIndex(path string) bool { return strings.HasSuffix(strings.ToLower(path), ".index.json") }

// index says which file holds each tensor of a checkpoint.
type index struct {
	Metadata metadata          `json:"metadata"`
	Shards   map[string]string `json:"weight_map"`
}

// ReadSharded lists the tensors of all the .safetensors files that an index
// names. It calls readShard once for each, with a clean, slash-separated path
// that lies within the index's folder.
//
// Where shards share a name, the index decides; a tensor that it does not list is
// kept. The metadata is that of the shards in order and then of the index, with
// the last value of each key.
func ReadSharded(f fs.File, readShard func(path string) (File, error)) (File, error) {
	x, err := readIndex(f)
	if err != nil {
		return File{}, err
	}
	whole, seen := File{Metadata: metadata{}}, nameSet{}
	for _, shard := range slices.Compact(slices.Sorted(maps.Values(x.Shards))) {
		part, err := readShard(shard)
		if err != nil {
			return File{}, inShard(shard, err)
		}
		maps.Copy(whole.Metadata, part.Metadata)
		for _, t := range part.Tensors {
			if holder, listed := x.Shards[t.Name]; listed && holder != shard {
				continue
			}
			if err := seen.add(t.Name); err != nil {
				return File{}, inShard(shard, err)
			}
			whole.Tensors = append(whole.Tensors, t)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(x.Shards)) {
		if !seen[name] {
			return File{}, inShard(x.Shards[name], base.Invalidf("it lacks the tensor %s, which the index puts there", base.Quote(name)))
		}
	}
	maps.Copy(whole.Metadata, x.Metadata)
	return whole, nil
}

func readIndex(f fs.File) (x index, err error) {
	text, err := fileio.ReadAtMost(f, maxIndex)
	if err == nil {
		text, err = fileio.DecodeText(text)
	}
	if err != nil {
		return x, unreadable(err)
	}
	const want = `want a JSON object whose "weight_map" gives each tensor's file`
	if err := json.Unmarshal(text, &x); err != nil {
		return x, base.Invalidf("got %s, %s: %w", base.Quote(string(text)), want, err)
	}
	if x.Shards == nil {
		return x, base.Invalidf("got %s, %s", base.Quote(string(text)), want)
	}
	for _, name := range slices.Sorted(maps.Keys(x.Shards)) {
		switch shard := x.Shards[name]; {
		case !filepath.IsLocal(shard):
			return x, inTensor(name, base.Invalidf("got the shard %s, want a path within the index's folder", base.Quote(shard)))
		case FormatOf(shard) != Safetensors:
			return x, inTensor(name, base.Errorf(base.Unsupported, "got the shard %s, want a .safetensors file", base.Quote(shard)))
		default:
			x.Shards[name] = path.Clean(filepath.ToSlash(shard))
		}
	}
	return x, nil
}

func inShard(shard string, err error) error { return base.Prefix(err, "shard %s", base.Quote(shard)) }
