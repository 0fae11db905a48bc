use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

/// Asks for a ConfigMap that holds its message. The driver installs the CRD.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget")]
#[kube(namespaced, status = "WidgetStatus", schema = "disabled")]
pub struct WidgetSpec {
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WidgetStatus {
    pub config_map: Option<String>,
    pub observed_generation: Option<i64>,
    pub retry_count: u32,
    pub conditions: Vec<Condition>,
}
