/* Tells the cluster of each crash in a pod, as an Event that `kubectl describe pod` shows. */
#pragma once

#include "export/destinations.h"

exporter_constructor kubernetes_exporter_create;
