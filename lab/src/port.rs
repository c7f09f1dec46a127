//! Loopback ports that parallel labs do not take from each other.

use std::{
    hash::{BuildHasher, RandomState},
    net::{Ipv4Addr, TcpListener, UdpSocket},
};

use crate::Error;

/// Below the ports that the system hands out, so that none is lost while its server is stopped.
const FIRST: u16 = 20_000;
const COUNT: u16 = 10_000;

/// A TCP port number, reserved among labs until dropped.
#[derive(Debug)]
pub struct Port {
    pub number: u16,
    /// The UDP port of the same number: a lock across processes that needs no clean-up.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self, Error> {
        let random = RandomState::new();
        (0..COUNT)
            .find_map(|attempt| {
                let offset = u16::try_from(random.hash_one(attempt) % u64::from(COUNT)).ok()?;
                let number = FIRST + offset;
                let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Self { number, _lock: lock })
            })
            .ok_or_else(|| Error::Needs("a free loopback port".to_owned()))
    }
}
