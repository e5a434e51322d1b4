//! `fanwire run`: its files, and the ways in which it can fail to start.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use fanwire_api::{Client, views};
use fanwire_lab::{Lab, Process};
use nix::sys::signal::Signal;

use crate::support::{FANWIRE, TWO_HOSTS, allowed_cores, assert_contains, skip};

const ONE_TAP: &str =
    "ports: [{name: lan, role: access, device: 'tap:lan0', address: 198.18.1.1/24}]";

/// A namespace in which to run a gateway by hand.
struct Bench {
    lab: Lab,
}

impl Bench {
    fn new() -> Result<Self> {
        Ok(Self { lab: Lab::start(FANWIRE, TWO_HOSTS)? })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.lab.directory().path().join(name)
    }

    fn socket(&self) -> PathBuf {
        self.path("sockets/control")
    }

    /// `command` is the binary, perhaps behind a wrapper. `body` begins on line 6 of the file.
    fn spawn(&self, name: &str, mut command: Command, body: &str) -> Result<Process> {
        let (socket, state) = (self.socket(), self.path("deep/state"));
        let paths = format!("socket: {}\nstate-dir: {}", socket.display(), state.display());
        let file = self.path(&format!("{name}.yaml"));
        fs::write(&file, format!("version: 1\nkind: gateway\nname: {name}\n{paths}\n{body}\n"))?;
        let log = self.path(&format!("{name}.log"));
        Process::spawn(name, command.args(["run", "--config"]).arg(file), log)
    }

    fn run(&self, name: &str, body: &str) -> Result<Process> {
        self.spawn(name, self.lab.host("one").fanwire(), body)
    }
}

/// The gateway must end with status 1 and one line that has these words.
fn assert_explained(mut gateway: Process, words: &[&str]) -> Result<()> {
    let (status, log) = (gateway.wait()?, gateway.log());
    assert_eq!(status.code(), Some(1), "{log}");
    let last = log.lines().last().unwrap_or_default();
    assert!(last.starts_with("fanwire: ") && log.lines().count() <= 3, "not a sentence:\n{log}");
    assert_contains(last, words);
    Ok(())
}

#[test]
fn socket_and_state_dir_are_honoured() -> Result<()> {
    let bench = Bench::new()?;
    let (mut gateway, client) = (bench.run("first", ONE_TAP)?, Client::new(bench.socket()));
    let ports = bench.lab.wait_for("the gateway answers", || {
        gateway.check_running()?;
        Ok(client.show::<views::Port>().ok())
    })?;
    assert_eq!(ports[0].device, "tap:lan0");
    assert!(bench.path("deep/state").is_dir());

    let rival = bench.run("second", &ONE_TAP.replace("lan0", "lan1"))?;
    assert_explained(rival, &["sockets/control"])?;
    assert_eq!(client.show::<views::Port>()?[0].device, "tap:lan0");

    assert!(gateway.stop(Signal::SIGINT)?.success(), "{}", gateway.log());
    assert!(!bench.socket().exists());
    Ok(())
}

#[test]
fn a_bad_file_gets_status_2_before_any_port_is_touched() -> Result<()> {
    let bench = Bench::new()?;
    let namespace = bench.lab.host("one").namespace();
    let index_of_a_new_interface = |name| -> Result<u64> {
        namespace.ip(&["link", "add", "name", name, "type", "bridge"])?;
        let shown = namespace.ip(&["link", "show", "dev", name])?;
        Ok(shown.split(':').next().unwrap_or_default().parse()?)
    };
    let before = index_of_a_new_interface("before")?;
    let ports = "ports:\n- {name: good, role: access, device: 'tap:lan0', address: 198.18.1.1/24}\n\
                 - {name: bad, role: access, device: 'tap:lan1', members: [198.18.0.9]}";
    let mut gateway = bench.run("broken", ports)?;
    assert_eq!(gateway.wait()?.code(), Some(2), "{}", gateway.log());
    assert_contains(&gateway.log(), &["broken.yaml:8", "ports[1].members[0]", "198.18.0.9"]);
    // A tap, even one that is gone again, would have used up an index.
    assert_eq!(index_of_a_new_interface("after")?, before + 1);
    assert!(!bench.socket().exists());
    Ok(())
}

#[test]
fn a_missing_device_is_explained() -> Result<()> {
    let bench = Bench::new()?;
    let no_socket = format!("virtio-user:{}", bench.path("absent.sock").display());
    let devices =
        ["interface:absent0", "xdp:absent0", "pci:ffff:ff:1f.7", "vdev:net_absent0", &no_socket];
    for (number, device) in devices.into_iter().enumerate() {
        let gateway = bench.run(&format!("g{number}"), &ONE_TAP.replace("tap:lan0", device))?;
        assert_explained(gateway, &[device])?;
    }
    Ok(())
}

#[test]
fn too_little_memory_is_explained() -> Result<()> {
    let memory = fs::read_to_string("/proc/meminfo")?;
    if !memory.lines().any(|line| line.split_whitespace().eq(["HugePages_Free:", "0"])) {
        return skip("this machine has free hugepages, so they cannot be found wanting");
    }
    let bench = Bench::new()?;
    let body = format!("dataplane: {{hugepages: required}}\n{ONE_TAP}");
    assert_explained(bench.run("hungry", &body)?, &["hugepages"])
}

#[test]
fn too_many_queues_are_explained() -> Result<()> {
    let allowed = allowed_cores()?;
    let Some(cores) = allowed.get(..2) else { return skip("two queues need two cores") };
    let bench = Bench::new()?;
    // The host's veth has one queue.
    let ports = ONE_TAP.replace("'tap:lan0'", "'xdp:eth0', queues: 2");
    let body = format!("dataplane: {{cores: {cores:?}}}\n{ports}");
    assert_explained(bench.run("greedy", &body)?, &["xdp:eth0", "queue"])
}

#[test]
fn a_lack_of_permission_is_explained() -> Result<()> {
    let bench = Bench::new()?;
    for (name, device) in [("tap", "tap:lan0"), ("veth", "interface:eth0")] {
        let mut powerless = bench.lab.host("one").command("setpriv");
        powerless.args(["--bounding-set=-all", "--inh-caps=-all", FANWIRE]);
        let gateway = bench.spawn(name, powerless, &ONE_TAP.replace("tap:lan0", device))?;
        assert_explained(gateway, &[device, "root"])?;
    }
    Ok(())
}

#[test]
fn xdp_refuses_to_leave_receive_queues_unread() -> Result<()> {
    let bench = Bench::new()?;
    let queues = ["numrxqueues", "4", "numtxqueues", "4"];
    let add = [&["link", "add", "many"][..], &queues, &["type", "veth", "peer", "name", "peer"]];
    bench.lab.host("one").namespace().ip(&add.concat())?;
    let gateway = bench.run("many", "ports: [{name: lan, role: access, device: 'xdp:many'}]")?;
    assert_explained(gateway, &["too many queues", "receives on 4", "ethtool -L many combined 1"])
}
