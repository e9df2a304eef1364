package resilience

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"lasso/api"
	"lasso/api/apitest"
	"lasso/query"
)

// startOnSmallDisk runs a server whose data folder is a small file system that only it can see.
func startOnSmallDisk(t *testing.T) (p *apitest.Process, disk string) {
	p = &apitest.Process{Client: apitest.Client{T: t}, Data: t.TempDir()}
	mounted := func(arguments ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"-Urm", "sh", "-c", `mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@"`, p.Data}, arguments...)...)
	}
	if output, err := mounted("true").CombinedOutput(); err != nil {
		t.Skipf("this system lets no process mount a file system of its own: %v: %s", err, output)
	}
	p.Cmd = mounted(apitest.Binary(t), "serve", "--data", p.Data, "--listen", "127.0.0.1:0")
	p.Cmd.Stderr = &p.Log
	output, err := p.Cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Cmd.Start())
	t.Cleanup(p.Kill)
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	p.URL = strings.TrimSpace(line[strings.Index(line, "http"):])
	return p, fmt.Sprintf("/proc/%d/root%s", p.Cmd.Process.Pid, p.Data)
}

func TestTheDiskFills(t *testing.T) {
	p, disk := startOnSmallDisk(t)
	load(p.Client)
	moveToSH(p.Client, 1).OK()
	ballast := disk + "/ballast"
	fill := func(spare int64) {
		require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
		info, err := os.Stat(ballast)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(ballast, info.Size()-spare))
	}

	fill(0)
	p.Import("more", "", people(3000)).Refused(503, "disk_full")
	p.Post("people/compactions?wait=true", nil).Refused(503, "disk_full")
	moved := 101
	for reply := moveToSH(p.Client, 1000); ; reply = moveToSH(p.Client, 1000+moved) { // Its log may have room left.
		if reply.Status != 200 {
			reply.Refused(503, "disk_full")
			break
		}
		moved++
	}
	requireCount(p.Client, "auto", moved)
	requireCount(p.Client, "sql", moved)

	file := people(30_000)
	for spare := int64(len(file)); ; spare += 100 << 10 { // The disk fills at each step of an import in turn.
		fill(spare)
		reply := p.Import("more", "", file)
		if reply.Status == 200 {
			break
		}
		reply.Refused(503, "disk_full")
		p.Get("more").Refused(404, "unknown_dataset")
	}

	require.NoError(t, os.Remove(ballast))
	moveToSH(p.Client, 2).OK()
	p.Post("people/compactions?wait=true", nil).OK()
	assert.Len(t, p.IDs("people", inSH), moved+1)
	assert.Len(t, p.IDs("more", inSH), 10_000)
	assert.NotRegexp(t, `"state":"(running|queued)"`, string(p.Get("/v1/jobs").Body))
}

func TestRequestsPastTheLimitsUnderACapOnMemory(t *testing.T) {
	p := apitest.StartProcess(t)
	load(p.Client)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	require.NoError(t, err)
	used, err := strconv.ParseUint(string(regexp.MustCompile(`VmData:\s*(\d+) kB`).FindSubmatch(status)[1]), 10, 64)
	require.NoError(t, err)
	const room = 2 << 30 // The requests below would take 6 GiB if all were parsed at once.
	limit := unix.Rlimit{Cur: used<<10 + room, Max: used<<10 + room}
	require.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_DATA, &limit, nil))

	var clients sync.WaitGroup
	for request, senders := range map[string]int{
		`{"where": {"terms": {"score": [` + strings.Repeat("1,", query.MaxValues) + `1]}}}`: 60,
		`{"where": ` + strings.Repeat(`{"not":`, 2_000_000):                                 20,
		strings.Repeat(" ", api.MaxBodyBytes+1):                                             20,
	} {
		for range senders {
			clients.Go(func() {
				reply, err := p.Try(http.MethodPost, "people/count", request)
				assert.NoError(t, err)
				assert.Contains(t, []int{413, 429}, reply.Status, "%s", reply.Body)
			})
		}
	}
	clients.Wait()
	requireCount(p.Client, "auto", 100)
}
