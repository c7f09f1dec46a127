//! The least IAM policy that the provider `aws` needs.

use serde_json::{Value, json};

/// It may change only the groups that are tagged for `cluster`. IAM cannot confine the reads.
pub fn iam_policy(cluster: &str) -> Value {
    let reads = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeInstanceRefreshes",
        "autoscaling:DescribeScalingActivities",
        "autoscaling:DescribeWarmPool",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeLaunchTemplateVersions",
    ];
    let is_tagged =
        json!({"Null": {format!("aws:ResourceTag/kubernetes.io/cluster/{cluster}"): "false"}});
    json!({
        "Version": "2012-10-17",
        "Statement": [
            {"Sid": "Read", "Effect": "Allow", "Action": reads, "Resource": "*"},
            {"Sid": "ReadNodegroups", "Effect": "Allow", "Action": ["eks:DescribeNodegroup"], "Resource": format!("arn:*:eks:*:*:nodegroup/{cluster}/*")},
            {"Sid": "Retire", "Effect": "Allow", "Action": ["autoscaling:TerminateInstanceInAutoScalingGroup"], "Resource": "*", "Condition": is_tagged},
            {"Sid": "Launch", "Effect": "Allow", "Action": ["autoscaling:SetDesiredCapacity"], "Resource": "*", "Condition": is_tagged},
        ],
    })
}
