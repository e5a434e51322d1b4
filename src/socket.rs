//! The gateway that a command asks.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use fanwire_api::Client;

const REMEDY: &str = "name one with --socket or FANWIRE_SOCKET";

#[derive(clap::Args)]
#[group(id = "gateway")]
pub struct Args {
    /// The gateway's control socket [default: the only one in /run/fanwire]
    #[arg(long, env = "FANWIRE_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
}

impl Args {
    pub fn client(self) -> Result<Client> {
        self.path().map(Client::new)
    }

    pub fn path(self) -> Result<PathBuf> {
        self.socket.map_or_else(|| only_socket_in(Path::new(fanwire_api::SOCKET_DIR)), Ok)
    }
}

fn only_socket_in(directory: &Path) -> Result<PathBuf> {
    let place = directory.display();
    let entries = fs::read_dir(directory).map_err(|error| {
        anyhow!("cannot look for a gateway's socket in {place}: {error}; {REMEDY}")
    })?;
    let sockets = entries.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_socket()));
    let mut sockets = Vec::from_iter(sockets.map(|entry| entry.path()));
    sockets.sort();
    match sockets.as_slice() {
        [only] => Ok(only.clone()),
        [] => bail!("no gateway has a socket in {place}; {REMEDY}"),
        _ => bail!("several gateways have sockets, {sockets:?}; {REMEDY}"),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_socket_is_chosen_only_when_it_is_alone() {
        let directory = tempfile::tempdir().unwrap();
        let path = |name| directory.path().join(name);
        let refusal = || only_socket_in(directory.path()).unwrap_err().to_string();
        fs::write(path("notes.sock"), "").unwrap();
        assert!(refusal().starts_with("no gateway"));
        UnixListener::bind(path("east.sock")).unwrap();
        assert_eq!(only_socket_in(directory.path()).unwrap(), path("east.sock"));
        UnixListener::bind(path("west.sock")).unwrap();
        assert!(refusal().contains("east.sock") && refusal().contains("west.sock"));
    }
}
