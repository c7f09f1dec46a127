//! A loopback proxy in front of the real API server, for the faults that it will not produce.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    thread,
    time::Duration,
};

use serde_json::json;

use crate::{
    Lab,
    error::{Doing, Error},
};

/// What happens to one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    /// Nothing.
    #[default]
    Pass,
    /// It is answered with this status, and never reaches the server.
    Refuse(u16),
    /// Its connection ends, and it never reaches the server.
    Drop,
    /// It reaches the server this much later.
    Delay(Duration),
    /// It takes effect, and its answer comes this much later.
    DelayReply(Duration),
    /// It takes effect, and its answer is lost.
    LoseReply,
    /// Its answer ends after so many bytes.
    CutReply(usize),
    /// It is answered as a watch that never brings any news.
    Silence,
}

/// An HTTP request.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the path, such as `GET /api/v1/pods?limit=500`.
    pub line: String,
    /// That line and the headers, as they were sent.
    pub head: String,
    pub body: String,
}

impl Request {
    /// Reads the next one. `None` when the connection ends.
    pub fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|count| *count > 0)?;
        }
        let length = head
            .lines()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let (line, body) = (head.split(" HTTP/").next()?.into(), String::from_utf8(body).ok()?);
        Some(Self { line, head, body })
    }

    /// Whether it deletes or evicts something.
    pub fn is_removal(&self) -> bool {
        self.line.starts_with("DELETE") || self.line.contains("/eviction")
    }

    /// Whether it starts a watch.
    pub fn is_watch(&self) -> bool {
        self.line.contains("watch=true")
    }
}

/// The latest request on one connection.
#[derive(Default)]
struct Exchange {
    fate: Fate,
    is_watch: bool,
}

/// It may change the request, too.
type Judge = dyn FnMut(&mut Request) -> Fate + Send;

/// A proxy that runs until it is dropped.
pub struct Proxy {
    /// `kubectl proxy`, which turns the server's TLS into plain HTTP.
    upstream: Child,
    kubeconfig: PathBuf,
    exchanges: Arc<Mutex<Vec<Weak<Mutex<Exchange>>>>>,
}

impl Proxy {
    /// Passes requests on with the rights of `kubeconfig`, as `judge` decides.
    pub fn start(
        lab: &Lab,
        kubeconfig: &Path,
        judge: impl FnMut(&mut Request) -> Fate + Send + 'static,
    ) -> Result<Self, Error> {
        let mut command = lab.kubectl();
        command.env("KUBECONFIG", kubeconfig).args(["proxy", "--address=127.0.0.1", "--port=0"]);
        let mut upstream =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().doing("start a proxy")?;
        lab.adopt(upstream.id());
        let mut greeting = String::new();
        if let Some(stdout) = &mut upstream.stdout {
            BufReader::new(stdout).read_line(&mut greeting).doing("hear from kubectl proxy")?;
        }
        let address = greeting.trim().rsplit(' ').next().unwrap_or_default().to_owned();

        let listener = TcpListener::bind("127.0.0.1:0").doing("listen on loopback")?;
        let own = listener.local_addr().doing("listen on loopback")?;
        let config = json!({
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{own}")}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        });
        let kubeconfig = lab.dir().join(format!("proxy-{}.kubeconfig", own.port()));
        std::fs::write(&kubeconfig, config.to_string()).doing("write a kubeconfig")?;

        let proxy = Self { upstream, kubeconfig, exchanges: Arc::default() };
        let (judge, exchanges): (Arc<Mutex<Judge>>, _) =
            (Arc::new(Mutex::new(judge)), Arc::clone(&proxy.exchanges));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&address) else { return };
                let (judge, exchange) = (Arc::clone(&judge), Arc::default());
                lock(&exchanges).retain(|it| it.strong_count() > 0);
                lock(&exchanges).push(Arc::downgrade(&exchange));
                thread::spawn(move || {
                    relay_requests(&client, &server, &judge, &exchange);
                    let _ = server.shutdown(Shutdown::Both);
                    let _ = client.shutdown(Shutdown::Both);
                });
            }
        });
        Ok(proxy)
    }

    /// A kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Has each running watch that `choose` takes go silent, with its connection left open.
    pub fn hang_watches(&self, mut choose: impl FnMut() -> bool) {
        for exchange in lock(&self.exchanges).iter().filter_map(Weak::upgrade) {
            let mut exchange = lock(&exchange);
            if exchange.is_watch && choose() {
                exchange.fate = Fate::Silence;
            }
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.upstream.kill();
        let _ = self.upstream.wait();
    }
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Relays one connection, until either side ends it.
fn relay_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    judge: &Mutex<Judge>,
    exchange: &Arc<Mutex<Exchange>>,
) -> Option<()> {
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let (from, to, shared) = (server.try_clone().ok()?, client.try_clone().ok()?, exchange.clone());
    thread::spawn(move || relay_replies(from, to, &shared));
    let mut reader = BufReader::new(client);
    loop {
        let mut request = Request::read(&mut reader)?;
        let fate = judge.lock().ok()?(&mut request);
        *lock(exchange) = Exchange { fate, is_watch: request.is_watch() };
        let answer = match fate {
            Fate::Drop => return None,
            Fate::Refuse(code) => {
                format!("HTTP/1.1 {code} Injected\r\ncontent-length: 8\r\n\r\ninjected")
            }
            Fate::Silence => "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".into(),
            _ => {
                if let Fate::Delay(delay) = fate {
                    thread::sleep(delay);
                }
                server.write_all((request.head + &request.body).as_bytes()).ok()?;
                continue;
            }
        };
        client.write_all(answer.as_bytes()).ok()?;
    }
}

fn relay_replies(mut server: TcpStream, mut client: TcpStream, exchange: &Mutex<Exchange>) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = server.read(&mut buffer) {
        let mut current = lock(exchange);
        let (fate, mut passed) = (current.fate, count);
        match &mut current.fate {
            Fate::Silence => continue,
            Fate::LoseReply => break,
            Fate::DelayReply(_) => current.fate = Fate::Pass,
            Fate::CutReply(left) => {
                passed = count.min(*left);
                *left -= passed;
            }
            _ => {}
        }
        drop(current);
        if let Fate::DelayReply(delay) = fate {
            thread::sleep(delay);
        }
        if client.write_all(&buffer[..passed]).is_err() || passed < count {
            break;
        }
    }
    let _ = client.shutdown(Shutdown::Both);
}
