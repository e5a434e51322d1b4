//! Stopping and starting a gateway of a lab that another process has built.

use std::os::unix::net::UnixStream;
use std::{fs, mem};

use anyhow::{Context, Result, ensure};
use fanwire_api::{Client, views};
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;

use crate::cabling::{self, Cable};
use crate::{Node, Process, interrupt, wait};

/// Each line has a tap, and the bridge that it belongs on.
const TAPS: &str = "taps";

pub struct Switch {
    node: Node,
    taps: String,
}

impl Switch {
    /// Leaves in the lab's directory what [`Self::of`] needs.
    pub(crate) fn install(node: &Node, cables: &[Cable]) -> Result<()> {
        let taps = cables.iter().filter_map(Cable::tap);
        let lines = taps.map(|(tap, bridge)| format!("{tap} {bridge}\n"));
        Ok(fs::write(node.file(TAPS), String::from_iter(lines))?)
    }

    pub fn of(node: Node) -> Result<Self> {
        ensure!(node.file(TAPS).exists(), "{} is not a gateway", node.name());
        Ok(Self { taps: fs::read_to_string(node.file(TAPS))?, node })
    }

    /// Sends SIGTERM, and returns once the gateway has ended.
    pub fn stop(&self) -> Result<()> {
        let (name, namespace) = (self.node.name(), self.node.namespace());
        let process = self.process().with_context(|| format!("{name} is not running"))?;
        kill(process, Signal::SIGTERM)?;
        wait::until(&format!("{name} ends"), || {
            let mut taps = self.taps();
            Ok(!namespace.processes()?.contains(&process)
                && taps.all(|(tap, _)| namespace.ip(&["link", "show", "dev", tap]).is_err()))
        })
    }

    /// Returns once its ports are on their links, and leaves it running.
    pub fn start(&self) -> Result<()> {
        let name = self.node.name();
        ensure!(self.process().is_none(), "{name} is running already");
        interrupt::catch()?;
        let mut process = spawn(&self.node)?;
        wait::until(&format!("{name} answers on its socket"), || {
            process.check_running()?;
            Ok(Client::new(self.node.socket()).show::<views::Port>().is_ok())
        })?;
        for (tap, bridge) in self.taps() {
            cabling::attach(self.node.namespace(), tap, bridge)?;
        }
        mem::forget(process);
        Ok(())
    }

    fn taps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.taps.lines().filter_map(|line| line.split_once(' '))
    }

    /// The one that listens on the gateway's socket, whoever started it.
    fn process(&self) -> Option<Pid> {
        let stream = UnixStream::connect(self.node.socket()).ok()?;
        let id = getsockopt(&stream, sockopt::PeerCredentials).ok()?.pid();
        // It is 0 from another PID namespace, and to `kill` that means this process's own group.
        (id > 0).then(|| Pid::from_raw(id))
    }
}

pub(crate) fn spawn(gateway: &Node) -> Result<Process> {
    let mut command = gateway.fanwire();
    command.args(["run", "--config"]).arg(gateway.file("yaml"));
    Process::spawn(gateway.name(), &mut command, gateway.file("log"))
}
