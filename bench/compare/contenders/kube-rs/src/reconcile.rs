use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use k8s_openapi::{
    api::core::v1::ConfigMap,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    runtime::{
        controller::Action,
        finalizer::{self, Event, finalizer},
        reflector::{ObjectRef, Store},
    },
};
use serde_json::json;

use crate::widget::{Widget, WidgetStatus};

const FINALIZER: &str = "bench.example.com/cleanup";

type Error = finalizer::Error<kube::Error>;

pub struct Context {
    pub client: Client,
    pub children: Store<ConfigMap>,
    pub reconciles: AtomicU64,
}

pub async fn reconcile(widget: Arc<Widget>, context: Arc<Context>) -> Result<Action, Error> {
    context.reconciles.fetch_add(1, Ordering::Relaxed);
    let namespace = widget.namespace().unwrap_or_default();
    let widgets = Api::namespaced(context.client.clone(), &namespace);
    finalizer(&widgets, FINALIZER, widget, async |event| {
        if let Event::Apply(widget) = event {
            ensure_config_map(&widget, &namespace, &context).await?;
            ensure_status(&widget, &widgets).await?;
        }
        Ok(Action::await_change())
    })
    .await
}

pub fn error_policy(_: Arc<Widget>, _: &Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(5))
}

fn forced() -> PatchParams {
    PatchParams::apply("widget").force()
}

async fn ensure_config_map(
    widget: &Widget,
    namespace: &str,
    context: &Context,
) -> kube::Result<()> {
    let name = widget.name_any();
    let child = ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            owner_references: Some(Vec::from_iter(widget.controller_owner_ref(&()))),
            ..Default::default()
        },
        data: Some([("message".into(), widget.spec.message.clone())].into()),
        ..Default::default()
    };
    // Without its writer the store stays empty, which only costs an apply.
    context.children.wait_until_ready().await.ok();
    let cached = context
        .children
        .get(&ObjectRef::new(&name).within(namespace));
    if cached.is_some_and(|it| {
        it.data == child.data && it.owner_references() == child.owner_references()
    }) {
        return Ok(());
    }
    let children = Api::<ConfigMap>::namespaced(context.client.clone(), namespace);
    children
        .patch(&name, &forced(), &Patch::Apply(child))
        .await?;
    Ok(())
}

async fn ensure_status(widget: &Widget, widgets: &Api<Widget>) -> kube::Result<()> {
    let name = widget.name_any();
    let ready_since = (widget.status.iter())
        .flat_map(|status| &status.conditions)
        .find(|condition| condition.type_ == "Ready" && condition.status == "True")
        .map(|condition| condition.last_transition_time.clone());
    let status = WidgetStatus {
        config_map: Some(name.clone()),
        observed_generation: widget.metadata.generation,
        retry_count: 0,
        conditions: vec![Condition {
            type_: "Ready".into(),
            status: "True".into(),
            reason: "Reconciled".into(),
            message: String::new(),
            observed_generation: widget.metadata.generation,
            last_transition_time: ready_since.unwrap_or_else(|| Time(Timestamp::now())),
        }],
    };
    if widget.status.as_ref() == Some(&status) {
        return Ok(());
    }
    let intent = json!({ "apiVersion": Widget::api_version(&()), "kind": Widget::kind(&()), "status": status });
    widgets
        .patch_status(&name, &forced(), &Patch::Apply(intent))
        .await?;
    Ok(())
}
