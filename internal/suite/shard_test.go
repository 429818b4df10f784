package suite

import (
	"strings"
	"testing"
)

func TestParseShard(t *testing.T) {
	for _, c := range []struct{ text, environment, want string }{
		{"2/3", "", "2/3"},
		{"4/3", "", "want auto, or I/N"},
		{"1", "", "want auto, or I/N"},
		{"1/99999999999999999999", "", "want auto, or I/N"},
		{"auto", "", "neither a Slurm"},
		{"auto", "~ID=0 ~MIN=0 ~MAX=2 ~STEP=1 ~COUNT=3", "1/3"},
		{"auto", "~ID=15 ~MIN=5 ~MAX=20 ~STEP=5 ~COUNT=4", "3/4"},
		{"auto", "~ID=3 ~MIN=1 ~MAX=4", "3/4"},
		{"auto", "~ID=2 ~MIN=1 ~MAX=7 ~STEP=1 ~COUNT=3", "not evenly spaced"},
		{"auto", "~ID=x ~MIN=1 ~MAX=2", `SLURM_ARRAY_TASK_ID="x"`},
		{"auto", "JOB_COMPLETION_INDEX=0 GORUN_SHARDS=2", "1/2"},
		{"auto", "JOB_COMPLETION_INDEX=2 GORUN_SHARDS=2", "give the shard 3/2"},
		{"auto", "JOB_COMPLETION_INDEX=0", "set GORUN_SHARDS"},
	} {
		variables := map[string]string{}
		for entry := range strings.FieldsSeq(strings.ReplaceAll(c.environment, "~", "SLURM_ARRAY_TASK_")) {
			name, value, _ := strings.Cut(entry, "=")
			variables[name] = value
		}
		shard, err := ParseShard(c.text, func(name string) string { return variables[name] })
		if err == nil && shard.String() != c.want || err != nil && (len(c.want) == 3 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s with %q: got %v and %v, want %s", c.text, c.environment, shard, err, c.want)
		}
	}
}
