//! The types in an expression, and the fields of `pod` and `node`. `view` builds the matching values.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Type {
    Bool,
    Number,
    Text,
    /// The element type is unknown while it is empty.
    List(Option<Box<Type>>),
    Optional(Box<Type>),
    Labels,
    Annotations,
    Object(Object),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Object {
    Node,
    NodeMetadata,
    NodeSpec,
    Taint,
    NodeStatus,
    NodeInfo,
    #[default]
    Pod,
    Metadata,
    Owner,
    Spec,
    Container,
    Status,
    Condition,
    ContainerStatus,
    State,
    Waiting,
    Running,
    Terminated,
}

impl Object {
    /// The variable that an expression about it starts from, and an example.
    pub(super) fn variable(self) -> (&'static str, &'static str) {
        match self {
            Self::Node => ("node", "node.status.nodeInfo.osImage"),
            _ => ("pod", "pod.status.phase"),
        }
    }

    pub(super) fn fields(self) -> Vec<(&'static str, Type)> {
        use Type::{Bool, Number, Text};
        let one = Type::Object;
        let many = |of| Type::List(Some(Box::new(one(of))));
        match self {
            Self::Node => vec![
                ("metadata", one(Self::NodeMetadata)),
                ("spec", one(Self::NodeSpec)),
                ("status", one(Self::NodeStatus)),
            ],
            Self::NodeMetadata => {
                vec![("name", Text), ("labels", Type::Labels), ("annotations", Type::Annotations)]
            }
            Self::NodeSpec => {
                vec![("providerID", Text), ("unschedulable", Bool), ("taints", many(Self::Taint))]
            }
            Self::Taint => vec![("key", Text), ("value", Text), ("effect", Text)],
            Self::NodeStatus => {
                vec![("conditions", many(Self::Condition)), ("nodeInfo", one(Self::NodeInfo))]
            }
            Self::NodeInfo => vec![
                ("containerRuntimeVersion", Text),
                ("kernelVersion", Text),
                ("kubeletVersion", Text),
                ("osImage", Text),
            ],
            Self::Pod => vec![
                ("metadata", one(Self::Metadata)),
                ("spec", one(Self::Spec)),
                ("status", one(Self::Status)),
            ],
            Self::Metadata => vec![
                ("name", Text),
                ("namespace", Text),
                ("uid", Text),
                ("labels", Type::Labels),
                ("annotations", Type::Annotations),
                ("ownerReferences", many(Self::Owner)),
            ],
            Self::Owner => vec![("apiVersion", Text), ("kind", Text), ("name", Text)],
            Self::Spec => vec![
                ("nodeName", Text),
                ("priority", Number),
                ("priorityClassName", Text),
                ("containers", many(Self::Container)),
                ("initContainers", many(Self::Container)),
            ],
            Self::Container => vec![("name", Text), ("image", Text)],
            Self::Status => vec![
                ("phase", Text),
                ("reason", Text),
                ("conditions", many(Self::Condition)),
                ("containerStatuses", many(Self::ContainerStatus)),
                ("initContainerStatuses", many(Self::ContainerStatus)),
            ],
            Self::Condition => vec![("type", Text), ("status", Text), ("reason", Text)],
            Self::ContainerStatus => vec![
                ("name", Text),
                ("ready", Bool),
                ("restartCount", Number),
                ("state", one(Self::State)),
                ("lastState", one(Self::State)),
            ],
            Self::State => vec![
                ("waiting", one(Self::Waiting)),
                ("running", one(Self::Running)),
                ("terminated", one(Self::Terminated)),
            ],
            Self::Waiting => vec![("reason", Text)],
            Self::Running => vec![],
            Self::Terminated => vec![("reason", Text), ("exitCode", Number)],
        }
    }
}

impl Type {
    /// The type that holds both, if they are alike.
    pub(super) fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::List(a), Self::List(b)) if a.is_none() || b.is_none() || a == b => {
                Some(Self::List(a.clone().or_else(|| b.clone())))
            }
            _ => (self == other).then(|| self.clone()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List(_) => "a list",
            Self::Optional(_) => "an optional",
            Self::Labels => "the labels",
            Self::Annotations => "the annotations",
            Self::Object(_) => "an object",
        })
    }
}
