//! The Tokio thread: the control socket and signals.

use std::future::Future;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, mem};

use crossbeam::channel::{self, Receiver, Sender};
use fanwire_api::{MAX_REQUEST_BYTES, Request, Response};
use fanwire_workers::DeviceSpec;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use crate::kernel::{Kernel, KernelDrops};
use crate::paths::ControlSocket;
use crate::show::Rows;

const MAX_CLIENTS: usize = 16;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) enum Message {
    Request {
        request: Request,
        /// By device.
        kernel_drops: Vec<KernelDrops>,
        answer: oneshot::Sender<Rows>,
    },
    Stop,
}

pub(crate) struct Service {
    runtime: Runtime,
    /// Caught from the start, so that a gateway stopped while it starts still tidies up.
    signals: [Signal; 3],
}

impl Service {
    pub(crate) fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let context = runtime.enter();
        let signals = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ];
        mem::drop(context);
        Ok(Self { runtime, signals })
    }

    /// For start-up, before the calling thread becomes the control thread.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Moves to a thread of its own. Each message unparks the calling thread.
    pub(crate) fn spawn(
        self,
        socket: &ControlSocket,
        kernel: Kernel,
        devices: Vec<DeviceSpec>,
    ) -> io::Result<Receiver<Message>> {
        let Self { runtime, signals: [mut terminate, mut interrupt, mut hangup] } = self;
        // Unbounded, yet it holds one message for each client at most.
        let (messages, receiver) = channel::unbounded();
        let server =
            Arc::new(Server { messages, control_thread: thread::current(), kernel, devices });
        socket.listener.set_nonblocking(true)?;
        let listener =
            runtime.block_on(async { UnixListener::from_std(socket.listener.try_clone()?) })?;
        runtime.spawn(Arc::clone(&server).accept(listener));
        let until_stopped = async move {
            loop {
                tokio::select! {
                    _ = terminate.recv() => break,
                    _ = interrupt.recv() => break,
                    _ = hangup.recv() => tracing::warn!("SIGHUP ignored: restart to apply a changed file"),
                }
            }
            server.tell(Message::Stop);
        };
        thread::Builder::new()
            .name("service".into())
            .spawn(move || runtime.block_on(until_stopped))?;
        Ok(receiver)
    }
}

struct Server {
    messages: Sender<Message>,
    control_thread: Thread,
    kernel: Kernel,
    devices: Vec<DeviceSpec>,
}

impl Server {
    fn tell(&self, message: Message) {
        // It fails only if the gateway is stopping already.
        let _ = self.messages.send(message);
        self.control_thread.unpark();
    }

    async fn accept(self: Arc<Self>, listener: UnixListener) {
        let places = Arc::new(Semaphore::new(MAX_CLIENTS));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept on the control socket");
                    sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let server = Arc::clone(&self);
            tokio::spawn(async move {
                if let Ok(Err(error)) = timeout(CLIENT_TIMEOUT, server.serve(stream)).await {
                    tracing::debug!(%error, "a client went away");
                }
                drop(place);
            });
        }
    }

    async fn serve(&self, mut stream: UnixStream) -> io::Result<()> {
        let mut line = Vec::new();
        BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).read_until(b'\n', &mut line).await?;
        let response = match serde_json::from_slice(&line) {
            Ok(request) => self.ask(request).await,
            Err(error) => {
                Response::Error(format!("not a request that this version knows: {error}"))
            }
        };
        stream.write_all(&serde_json::to_vec(&response)?).await
    }

    async fn ask(&self, request: Request) -> Response<Rows> {
        let mut kernel_drops = Vec::new();
        for spec in &self.devices {
            kernel_drops.push(self.kernel.drops(&spec.device).await);
        }
        let (answer, rows) = oneshot::channel();
        self.tell(Message::Request { request, kernel_drops, answer });
        rows.await.map_or_else(|_| Response::Error("it is stopping".into()), Response::Ok)
    }
}
