//! One plain HTTP exchange with a server on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result};
use lab::Answer;

/// HTTP/1.0, so that the answer is never in chunks.
pub(crate) fn post(
    address: &str,
    path: &str,
    headers: &str,
    body: &str,
    patience: Duration,
) -> Result<Answer> {
    let mut connection = TcpStream::connect_timeout(&address.parse()?, patience)?;
    connection.set_read_timeout(Some(patience))?;
    let head = format!("host: {address}\r\n{headers}\r\ncontent-length: {}", body.len());
    connection.write_all(format!("POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
    let mut answer = String::new();
    connection.read_to_string(&mut answer)?;
    let parts = answer.split(' ').nth(1).zip(answer.split_once("\r\n\r\n"));
    let (status, (_, body)) = parts.context("it is not HTTP")?;
    Ok((status.parse()?, body.into()))
}
