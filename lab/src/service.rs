//! An HTTP service on loopback, for a stand-in that Sexton or the scheduler calls.

use std::{
    io::{BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use crate::{
    Fate, Request,
    error::{Doing, Error},
};

/// A status and a body.
pub type Answer = (u16, String);

struct Handler {
    judge: Box<dyn Fn(&Request) -> Fate + Send + Sync>,
    answer: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
}

/// It takes one request on each connection, and answers no more once it is dropped.
pub struct Service {
    address: SocketAddr,
    _handler: Arc<Handler>,
}

impl Service {
    /// `judge` decides what happens to each request, as for a [`crate::Proxy`].
    pub fn start(
        judge: impl Fn(&Request) -> Fate + Send + Sync + 'static,
        answer: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let listener = TcpListener::bind("127.0.0.1:0").doing("listen on loopback")?;
        let address = listener.local_addr().doing("listen on loopback")?;
        let handler = Arc::new(Handler { judge: Box::new(judge), answer: Box::new(answer) });
        let shared = Arc::downgrade(&handler);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(handler) = shared.upgrade() else { return };
                thread::spawn(move || handler.serve(&client));
            }
        });
        Ok(Self { address, _handler: handler })
    }

    /// With no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Handler {
    fn serve(&self, mut client: &TcpStream) -> Option<()> {
        let request = Request::read(&mut BufReader::new(client))?;
        let fate = (self.judge)(&request);
        let (status, body) = match fate {
            Fate::Drop | Fate::Silence => return None,
            Fate::Refuse(status) => (status, "injected".into()),
            Fate::Delay(delay) => {
                thread::sleep(delay);
                (self.answer)(&request)
            }
            _ => (self.answer)(&request),
        };
        let head = format!("connection: close\r\ncontent-length: {}", body.len());
        let mut reply = format!("HTTP/1.1 {status} Said\r\n{head}\r\n\r\n{body}").into_bytes();
        match fate {
            Fate::LoseReply => return None,
            Fate::CutReply(length) => reply.truncate(length),
            Fate::DelayReply(delay) => thread::sleep(delay),
            _ => {}
        }
        client.write_all(&reply).ok()
    }
}
