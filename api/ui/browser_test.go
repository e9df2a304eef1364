package ui_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browser is a tab of headless Chromium, used as an operator would: by mouse and keyboard.
type browser struct {
	t   testing.TB
	ctx context.Context
	url string
}

const patience = 30 * time.Second

func findChromium(t testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must have Chromium on its PATH")
	t.Skip("the pages are not tested: there is no Chromium on the PATH")
	return ""
}

// openBrowser fails the test at its end if a page has thrown an error or broken its security policy.
func openBrowser(t testing.TB, url string) *browser {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 1000),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("accept-lang", "en-US"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // It will not start as root otherwise.
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	var mu sync.Mutex
	var complaints []string
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, fmt.Sprintf("%s %+v", event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				complaints = append(complaints, event.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		stop()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, complaints)
	})
	require.NoError(t, chromedp.Do(ctx))
	return &browser{t, ctx, url}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// visit loads the pages afresh, so that nothing but the address and the browser's storage carries over.
func (b *browser) visit(hash string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+"/"+hash))
}

// eval gives the value of an expression as text. Each %s in it stands for an argument, as JSON.
func (b *browser) eval(expression string, arguments ...any) string {
	b.t.Helper()
	for i, argument := range arguments {
		text, err := json.Marshal(argument)
		require.NoError(b.t, err)
		arguments[i] = string(text)
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+fmt.Sprintf(expression, arguments...)+")))()", chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return text
}

func (b *browser) await(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(b.t, "still waiting for "+what, "the page says:\n%s", b.eval("document.body.innerText"))
		}
	}
}

// texts joins the text of every element that a selector finds.
func (b *browser) texts(selector string) string {
	b.t.Helper()
	return b.eval(`[...document.querySelectorAll(%s)].map((element) => element.textContent).join('|')`, selector)
}

func (b *browser) sees(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to be %q", selector, want), func() bool { return b.texts(selector) == want })
}

func (b *browser) seesPart(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to hold %q", selector, want), func() bool { return strings.Contains(b.texts(selector), want) })
}

// click clicks the last usable element that a selector finds and whose text starts as given.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	var x, y float64
	b.await(fmt.Sprintf("%s with %q", selector, text), func() bool {
		_, err := fmt.Sscan(b.eval(`(() => {
			const element = [...document.querySelectorAll(%s)].findLast((one) => one.textContent.startsWith(%s) && one.checkVisibility() && !one.closest(':disabled, [inert]'));
			element?.scrollIntoView({block: 'center'});
			const box = element?.getBoundingClientRect();
			return box && (box.x + box.width / 2) + ' ' + (box.y + box.height / 2);
		})()`, selector, text), &x, &y)
		return err == nil
	})
	b.do(chromedp.MouseClickXY(x, y))
}

// press types into whatever has the focus.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.do(chromedp.WaitReady(chromedp.CSS(selector)))
	b.eval(`Object.assign(document.querySelector(%s), {value: %s}).dispatchEvent(new Event('change', {bubbles: true}))`, selector, value)
}

func (b *browser) attach(content string) {
	b.t.Helper()
	path := b.t.TempDir() + "/file.csv"
	require.NoError(b.t, os.WriteFile(path, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
}
