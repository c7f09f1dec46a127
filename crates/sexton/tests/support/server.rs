//! An HTTP service of one test's own, on loopback.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::proxy::Request;

pub(crate) struct Server {
    /// With no path.
    pub(crate) url: String,
    pub(crate) requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` gives a status and a body.
    pub(crate) fn start(
        tls: Option<ServerConfig>,
        answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let server = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (seen, tls) = (Arc::clone(&server.requests), tls.map(Arc::new));
        let answer = Arc::new(move |request: &Request| {
            seen.lock().unwrap().push(request.clone());
            answer(request)
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (answer, tls) = (Arc::clone(&answer), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(StreamOwned::new(ServerConnection::new(tls).ok()?, socket), &*answer)
                    }
                    None => serve(socket, &*answer),
                });
            }
        });
        server
    }
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(&Request) -> (u16, String)) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let (status, body) = answer(&Request::read(&mut stream)?);
    let head = format!(
        "HTTP/1.1 {status} Said\r\nlocation: /other\r\nconnection: close\r\ncontent-length: {}",
        body.len()
    );
    stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}
