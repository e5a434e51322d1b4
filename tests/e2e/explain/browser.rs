//! Headless Chromium, driven by its DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use fanwire_lab::Node;
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);
/// Chromium reads commands from descriptor 3 and answers on 4. A lab needs root, and as root
/// Chromium has no sandbox.
const LAUNCH: &str = r#"exec chromium --headless --no-sandbox --disable-gpu --disable-quic \
    --no-first-run --disable-background-networking --disable-component-update --disable-sync \
    --no-proxy-server --remote-debugging-pipe --user-data-dir="$1" 3<&0 4>&1 >&2 </dev/null"#;

pub struct Browser {
    child: Child,
    messages: mpsc::Receiver<Vec<u8>>,
    calls: u64,
    session: Option<Value>,
}

impl Browser {
    /// It runs in the node, and so can reach nothing but the lab.
    pub fn open(node: &Node, url: &str) -> Result<Self> {
        let mut command = node.command("sh");
        command.args(["-c", LAUNCH, "sh"]).arg(node.file("profile"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(fs::File::create(node.file("chromium.log"))?).spawn()?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            output.split(0).map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let mut browser = Self { child, messages, calls: 0, session: None };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = tab.context("the map's tests need `chromium` on the PATH")?;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)?["sessionId"].take());
        browser.call("Page.navigate", json!({"url": url}))?;
        Ok(browser)
    }

    pub fn evaluate(&mut self, script: &str) -> Result<Value> {
        let options = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", options)?;
        ensure!(outcome["exceptionDetails"].is_null(), "{script} threw {outcome}");
        Ok(outcome["result"]["value"].take())
    }

    /// The text of each element that a selector finds.
    pub fn texts(&mut self, selector: &str) -> Result<Vec<String>> {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        Ok(serde_json::from_value(self.evaluate(&format!("{found}.map(it => it.textContent)"))?)?)
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.child.stdin.as_mut().context("no pipe")?.write_all(format!("{call}\0").as_bytes())?;
        loop {
            let mut message: Value =
                serde_json::from_slice(&self.messages.recv_timeout(PATIENCE)?)?;
            if message["id"] == self.calls {
                ensure!(message["error"].is_null(), "{method} failed: {message}");
                return Ok(message["result"].take());
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Its helpers end with it, or else with the lab's namespaces.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
