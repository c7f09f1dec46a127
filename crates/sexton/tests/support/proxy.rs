//! A loopback proxy in front of the real API server, for the faults that it will not produce.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use super::sandbox::Sandbox;

/// What happens to one request.
pub(crate) enum Fate {
    Pass,
    /// It is answered with this status, and never reaches the server.
    Refuse(u16),
    /// It takes effect, and its answer is lost.
    LoseReply,
    /// It is answered as a watch that never brings any news.
    Silence,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The method and the path, such as `GET /api/v1/pods?limit=500`.
    pub(crate) line: String,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|count| *count > 0)?;
        }
        let length = head
            .lines()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        Some(Self {
            line: head.split(" HTTP/").next()?.into(),
            body: String::from_utf8(body).ok()?,
            head,
        })
    }

    pub(crate) fn is_removal(&self) -> bool {
        self.line.starts_with("DELETE") || self.line.contains("/eviction")
    }
}

type Judge = dyn FnMut(&Request) -> Fate + Send;

pub(crate) struct Proxy {
    /// `kubectl proxy`, which turns the server's TLS into plain HTTP.
    upstream: Child,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Proxy {
    /// From now on the sandbox's Sexton goes through `judge`.
    pub(crate) fn interpose(
        sandbox: &mut Sandbox,
        judge: impl FnMut(&Request) -> Fate + Send + 'static,
    ) -> Self {
        let mut upstream = sandbox.lab.kubectl();
        upstream
            .args(["proxy", "--address=127.0.0.1", "--port=0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut upstream = upstream.spawn().unwrap();
        sandbox.lab.adopt(upstream.id());
        let mut greeting = String::new();
        BufReader::new(upstream.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let address = greeting.trim().rsplit(' ').next().unwrap().to_owned();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let kubeconfig = format!(
            "clusters: [{{name: c, cluster: {{server: 'http://{server}'}}}}]\n\
             contexts: [{{name: c, context: {{cluster: c}}}}]\ncurrent-context: c\n"
        );
        sandbox.kubeconfig = sandbox.file(&kubeconfig).into();
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (judge, seen): (Arc<Mutex<Judge>>, _) =
            (Arc::new(Mutex::new(judge)), Arc::clone(&requests));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&address) else { return };
                let (judge, seen) = (Arc::clone(&judge), Arc::clone(&seen));
                thread::spawn(move || {
                    relay(&client, &server, &judge, &seen);
                    let _ = server.shutdown(Shutdown::Both);
                });
            }
        });
        Self { upstream, requests }
    }

    pub(crate) fn requests(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| wanted(request)).cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.upstream.kill();
        let _ = self.upstream.wait();
    }
}

/// Relays one connection, until either side ends it.
fn relay(
    mut client: &TcpStream,
    mut server: &TcpStream,
    judge: &Mutex<Judge>,
    seen: &Mutex<Vec<Request>>,
) -> Option<()> {
    let loses_reply = Arc::new(AtomicBool::new(false));
    let (mut from, mut to, loses) =
        (server.try_clone().ok()?, client.try_clone().ok()?, Arc::clone(&loses_reply));
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if loses.load(Ordering::SeqCst) || to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
    let mut reader = BufReader::new(client);
    loop {
        let request = Request::read(&mut reader)?;
        seen.lock().ok()?.push(request.clone());
        let fate = judge.lock().ok()?(&request);
        if let Fate::Refuse(code) = fate {
            write!(client, "HTTP/1.1 {code} Injected\r\ncontent-length: 8\r\n\r\ninjected").ok()?;
        } else if matches!(fate, Fate::Silence) {
            write!(client, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").ok()?;
        } else {
            loses_reply.store(matches!(fate, Fate::LoseReply), Ordering::SeqCst);
            server.write_all((request.head + &request.body).as_bytes()).ok()?;
        }
    }
}
