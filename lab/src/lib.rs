//! Throwaway real Kubernetes clusters for tests, the demo and benchmarks.
//!
//! A [`Lab`] runs real etcd, kube-apiserver, kube-controller-manager and kube-scheduler on
//! loopback, with simulated kubelets and, as root, a real one. It is gone when dropped, or when
//! its process ends in any way. `README.md` lists the annotations that steer simulated pods.
//!
//! ```no_run
//! let lab = lab::Lab::builder().nodes(3).start()?;
//! let nodes = lab.api().get("/api/v1/nodes")?;
//! assert_eq!(nodes["items"][0]["metadata"]["name"], "node-0");
//! # Ok::<(), lab::Error>(())
//! ```

mod api;
mod binaries;
mod builder;
mod clock;
mod contents;
mod control_plane;
mod credentials;
mod error;
mod etcd;
mod image;
mod lab;
mod port;
mod process;
mod proxy;
mod real;
mod service;
mod simulated;
mod site;
mod wait;
mod watchdog;

pub use api::Api;
pub use binaries::{Binaries, binaries, geckodriver, helm, scanners};
pub use builder::Builder;
pub use clock::Clock;
pub use contents::{Contents, Entry};
pub use error::Error;
pub use image::{Archive, Image};
pub use lab::Lab;
pub use port::Port;
pub use proxy::{Fate, Proxy, Request};
pub use real::{BUSYBOX_IMAGE, PAUSE_IMAGE};
pub use service::{Answer, Service};
pub use wait::wait_for;
