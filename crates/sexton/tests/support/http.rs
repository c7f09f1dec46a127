//! One plain HTTP exchange with something that a test has started.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) code: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

/// `line` is the method and the path. Each of `headers` ends its line.
pub(crate) fn send(address: &str, line: &str, headers: &str, body: &str) -> Reply {
    let mut connection = TcpStream::connect(address).unwrap();
    let host =
        if headers.contains("host:") { String::new() } else { format!("host: {address}\r\n") };
    let request =
        format!("{line} HTTP/1.1\r\n{host}{headers}content-length: {}\r\n\r\n{body}", body.len());
    connection.write_all(request.as_bytes()).unwrap();
    let (mut reader, mut head) = (BufReader::new(connection), String::new());
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(reader.read_line(&mut head).unwrap(), 0, "{line} got only {head:?}");
    }
    let length = head
        .to_lowercase()
        .lines()
        .find_map(|it| it.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body).unwrap();
    Reply { code: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() }
}

pub(crate) fn get(address: &str, path: &str) -> Reply {
    send(address, &format!("GET {path}"), "", "")
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
