//! Why a pod does not fit.

use std::fmt;

use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Leaving,
    NotReady,
    Cordoned,
    Taint(Text),
    NodeAffinity,
    Insufficient(Text),
    Platform(&'static str, Text),
    NoDriver(Text),
    HostPort(u16),
    VolumeTopology(Text),
    AttachLimit(Text),
    ClaimInUse(Text),
    PodAffinity(Text),
    PodAntiAffinity(Text),
    TopologySpread(Text),
    Extender(Text),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NoRoom {
    /// It has a constraint that is not modelled, or one whose data is missing.
    Unknown(Text),
    /// The first obstacle on each node that stays, with how many nodes have it, the commonest first.
    Everywhere(Vec<(Obstacle, usize)>),
    /// It fits as planned, and not if the scheduler places its node's smaller pods first.
    Tight,
    /// One of those, which does not keep its node.
    Accepted(Box<NoRoom>),
}

impl NoRoom {
    /// Whether it keeps the pod's node.
    pub fn holds(&self) -> bool {
        !matches!(self, Self::Accepted(_))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaving => f.write_str("leaving"),
            Self::NotReady => f.write_str("not Ready"),
            Self::Cordoned => f.write_str("cordoned"),
            Self::Taint(key) => write!(f, "the taint {key}"),
            Self::NodeAffinity => f.write_str("its node selector or affinity"),
            Self::Insufficient(resource) if resource == "pods" => f.write_str("too many pods"),
            Self::Insufficient(resource) => write!(f, "too little {resource}"),
            Self::Platform(key, value) => write!(
                f,
                "nothing shows that it runs on {value}, as a node selector or affinity that lists it under {key} would"
            ),
            Self::NoDriver(driver) => write!(f, "no driver {driver} for a new volume"),
            Self::HostPort(port) => write!(f, "the host port {port} is taken"),
            Self::VolumeTopology(claim) => write!(f, "out of reach of the volume of {claim}"),
            Self::AttachLimit(driver) => write!(f, "the limit on volumes of {driver}"),
            Self::ClaimInUse(claim) => write!(f, "another pod holds the claim {claim}"),
            Self::PodAffinity(key) => write!(f, "its pod affinity by {key}"),
            Self::PodAntiAffinity(key) => write!(f, "pod anti-affinity by {key}"),
            Self::TopologySpread(key) => write!(f, "its topology spread by {key}"),
            Self::Extender(why) => f.write_str(why),
        }
    }
}

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(what) => write!(f, "cannot tell where it fits, because of {what}"),
            Self::Accepted(why) => why.fmt(f),
            Self::Tight => f.write_str("smaller pods of its node could take the only room for it"),
            Self::Everywhere(obstacles) if obstacles.is_empty() => {
                f.write_str("there is no other node")
            }
            Self::Everywhere(obstacles) => {
                let each = obstacles.iter().map(|(obstacle, nodes)| match nodes {
                    1 => format!("{obstacle} (1 node)"),
                    _ => format!("{obstacle} ({nodes} nodes)"),
                });
                write!(f, "it fits nowhere: {}", each.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
