//! The client's side of the control socket.

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Request, Response, View};

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot reach a gateway at {}: {cause}; {}", socket.display(), remedy(cause))]
    Unreachable { socket: PathBuf, cause: io::Error },
    #[error("the gateway at {} gave no usable answer: {cause}", socket.display())]
    BadAnswer { socket: PathBuf, cause: io::Error },
    #[error("the gateway refused: {0}")]
    Refused(String),
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "run this as the gateway's user",
        _ => "check that it is running, and that --socket or FANWIRE_SOCKET names its `socket`",
    }
}

#[derive(Clone, Debug)]
pub struct Client {
    socket: PathBuf,
}

impl Client {
    pub fn new(socket: impl Into<PathBuf>) -> Self {
        Self { socket: socket.into() }
    }

    pub fn show<V: View>(&self) -> Result<Vec<V>, ClientError> {
        self.call(&Request::Show(V::TOPIC))
    }

    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ClientError> {
        let stream = UnixStream::connect(&self.socket)
            .map_err(|cause| ClientError::Unreachable { socket: self.socket.clone(), cause })?;
        match exchange(stream, request) {
            Ok(Response::Ok(answer)) => Ok(answer),
            Ok(Response::Error(message)) => Err(ClientError::Refused(message)),
            Err(cause) => Err(ClientError::BadAnswer { socket: self.socket.clone(), cause }),
        }
    }
}

fn exchange<T: DeserializeOwned>(
    mut stream: UnixStream,
    request: &Request,
) -> io::Result<Response<T>> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}
