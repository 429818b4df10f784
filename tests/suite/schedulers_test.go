package suite

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

var threeFiles = files{"a_spec.lua": passing("a"), "b_spec.lua": passing("b"), "c_spec.lua": `it("c", error)`}

// No cluster runs the manifest: this gives its command what Kubernetes would.
func TestJobManifestsCommand(t *testing.T) {
	p := parallel(t, threeFiles)
	manifest, err := os.ReadFile(filepath.Join(gorun.Root(), "scripts", "suite", "job.yaml"))
	p.check(err)
	field := func(pattern string) string { return string(regexp.MustCompile(pattern).FindSubmatch(manifest)[1]) }
	shards := field(`GORUN_SHARDS.*\s+value: "(\d+)"`)
	p.expect([]string{field(`completions: (\d+)`), shards}, "3", "3")
	for index, code := range []int{0, 0, 1} {
		pod := strings.NewReplacer("$(JOB_COMPLETION_INDEX)", strconv.Itoa(index), "/results/", "", `"all", "--require-gpu"`, `"cpu"`)
		var command []string
		p.check(json.Unmarshal([]byte(pod.Replace(field(`command: (.*)`))), &command))
		p.with(fmt.Sprint("JOB_COMPLETION_INDEX=", index), "GORUN_SHARDS="+shards).gorun(code, command[1:]...)
	}
	p.expect(p.report(1, "merge", "shard-0.json", "shard-1.json", "shard-2.json").verdicts(), "a: pass", "b: pass", "c: fail")
}

func TestSlurmArray(t *testing.T) {
	needsLinux(t)
	p := startSlurm(parallel(t, threeFiles)).with("GORUN=" + gorun.Binary(t))
	script := filepath.Join(gorun.Root(), "scripts", "suite", "suite.sbatch")
	if out, err := p.command("sbatch", "--array=2-6:2", script, "results").CombinedOutput(); err != nil {
		t.Fatalf("sbatch: %v\n%s", err, out)
	}
	p.await("the array to end", func() bool {
		time.Sleep(200 * time.Millisecond)
		out, err := p.command("squeue", "--noheader").Output()
		return err == nil && len(out) == 0
	})
	shards := []string{"merge", "results/shard-2.json", "results/shard-4.json", "results/shard-6.json"}
	r := p.report(1, shards...)
	p.expect(append(r.verdicts(), r.Errors...), "a: pass", "b: pass", "c: fail")
	p.contains(p.gorun(1, shards[:3]...), "shard 3/3 is missing")
}

const slurmConf = `ClusterName=gorun
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={dir}/munge.socket
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=ALL Default=YES State=UP
`

// startSlurm starts a cluster of one node that listens on loopback alone, shares
// nothing with any other, and ends with the test.
func startSlurm(p *project) *project {
	tools := map[string]string{}
	for _, name := range []string{"munged", "slurmctld", "slurmd", "sbatch"} {
		if tools[name] = "/usr/sbin/" + name; !isFile(tools[name]) {
			tools[name] = testenv.Tool(p, name, "install Debian's slurmctld, slurmd, slurm-client and munge")
		}
	}
	host, err := os.Hostname()
	p.check(err)
	// Slurm listens where the host's name leads.
	addresses, _ := net.LookupIP(host)
	if len(addresses) == 0 || slices.ContainsFunc(addresses, func(ip net.IP) bool { return !ip.IsLoopback() }) {
		testenv.Missing(p, "loopback-hostname", "let /etc/hosts give "+host+" the address 127.0.0.1 alone")
	}
	me, err := user.Current()
	p.check(err)
	// A socket's path must be short, and munge wants all the way to it open to all.
	dir, err := os.MkdirTemp("", "slurm")
	p.check(err)
	p.Cleanup(func() { p.check(os.RemoveAll(dir)) })
	p.check(os.Chmod(dir, 0o755))
	host, _, _ = strings.Cut(host, ".")
	ports := freePorts(p, 2)
	conf := strings.NewReplacer("{host}", host, "{user}", me.Username, "{dir}", dir, "{controller}", ports[0], "{node}", ports[1]).Replace(slurmConf)
	p.check(os.WriteFile(dir+"/slurm.conf", []byte(conf), 0o644))
	p.check(os.WriteFile(dir+"/munge.key", []byte(rand.Text()+rand.Text()), 0o600))

	p = p.with("SLURM_CONF=" + dir + "/slurm.conf")
	p.daemon(tools["munged"], "--foreground", "--socket", dir+"/munge.socket", "--key-file", dir+"/munge.key",
		"--pid-file", dir+"/munge.pid", "--seed-file", dir+"/munge.seed")
	p.await("munged", func() bool { return isFile(dir + "/munge.socket") })
	p.daemon(tools["slurmctld"], "-D")
	p.daemon(tools["slurmd"], "-D")
	return p
}

func freePorts(p *project, count int) (ports []string) {
	for range count {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		p.check(err)
		defer l.Close()
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// daemon runs a program until the test ends, and shows its log if that fails.
func (p *project) daemon(program string, args ...string) {
	var log bytes.Buffer
	cmd := p.command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	p.check(cmd.Start())
	p.Cleanup(func() {
		if err := cmd.Wait(); p.Failed() {
			p.Logf("%s: %v\n%s", program, err, &log)
		}
	})
}
