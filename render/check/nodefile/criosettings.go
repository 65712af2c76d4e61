package nodefile

import (
	"slices"
	"strings"
	"sync"
)

// tomlType is the type of a setting, worded for a mend.
type tomlType string

const (
	aTable   tomlType = "it as a [table]"
	aString  tomlType = "text in quotes"
	aNumber  tomlType = "a whole number without quotes"
	aBoolean tomlType = "true or false without quotes"
	aList    tomlType = `a list of quoted text, such as ["a", "b"]`
	// anything is for the settings whose type has changed between releases, or has parts of its own.
	anything tomlType = ""
)

func (t tomlType) fits(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return t == anything || t == aTable
	case string:
		return t == anything || t == aString
	case int64:
		return t == anything || t == aNumber
	case bool:
		return t == anything || t == aBoolean
	case []any:
		allText := !slices.ContainsFunc(value, func(item any) bool { return !aString.fits(item) })
		return t == anything || (t == aList && allText)
	}
	return t == anything
}

// crioTables has the settings of CRI-O 1.29 and later. Those of older releases that users still
// write, and that cost nothing, are there too.
var crioTables = map[string]map[tomlType]string{
	"crio": {
		aString:  "root runroot imagestore storage_driver log_dir version_file version_file_persist clean_shutdown_file",
		aBoolean: "internal_wipe internal_repair",
		aList:    "storage_option",
	},
	"crio.api": {
		aString:  "listen stream_address stream_port stream_idle_timeout stream_tls_cert stream_tls_key stream_tls_ca tls_min_version",
		aNumber:  "grpc_max_send_msg_size grpc_max_recv_msg_size",
		aBoolean: "stream_enable_tls",
		aList:    "tls_cipher_suites",
	},
	"crio.runtime": {
		aString: `default_runtime decryption_keys_path conmon conmon_cgroup seccomp_profile privileged_seccomp_profile apparmor_profile
			blockio_config_file irqbalance_config_file irqbalance_config_restore_file rdt_config_file cgroup_manager separate_pull_cgroup
			default_mounts_file container_exits_dir container_attach_socket_dir bind_mount_prefix uid_mappings gid_mappings log_level
			log_filter namespaces_dir pinns_path infra_ctr_cpuset shared_cpuset timezone`,
		aNumber: "pids_limit log_size_max ctr_stop_timeout minimum_mappable_uid minimum_mappable_gid",
		aBoolean: `no_pivot selinux log_to_journald drop_infra_ctr read_only blockio_reload add_inheritable_capabilities enable_criu_support
			device_ownership_from_security_context enable_pod_events hostnetwork_disable_selinux disable_hostport_mapping
			seccomp_use_default_when_empty manage_ns_lifecycle`,
		aList: `conmon_env hooks_dir default_capabilities default_env default_sysctls default_ulimits allowed_devices additional_devices
			cdi_spec_dirs absent_mount_sources_to_reject additional_artifact_stores`,
		anything: "min_injected_gomaxprocs",
	},
	"crio.runtime.runtimes": {},
	"crio.runtime.runtimes.*": {
		aString: `runtime_path runtime_type runtime_root runtime_config_path monitor_path monitor_cgroup monitor_exec_cgroup
			container_min_memory seccomp_profile exec_cpu_affinity`,
		aBoolean: "privileged_without_host_devices inherit_default_runtime no_sync_log runtime_pull_image stream_websockets",
		aList:    "allowed_annotations monitor_env",
		anything: "platform_runtime_paths default_annotations container_create_timeout",
	},
	"crio.runtime.workloads": {},
	"crio.runtime.workloads.*": {
		aString: "activation_annotation annotation_prefix",
		aList:   "allowed_annotations",
	},
	"crio.runtime.workloads.*.resources": {
		aString: "cpuset",
		aNumber: "cpushares cpuquota cpuperiod cpulimit",
	},
	"crio.image": {
		aString: `default_transport global_auth_file pause_image pause_image_auth_file pause_command signature_policy signature_policy_dir
			image_volumes big_files_temporary_dir namespaced_auth_dir short_name_mode`,
		aBoolean: "auto_reload_registries oci_artifact_mount_support",
		aList:    "pinned_images insecure_registries",
		anything: "pull_progress_timeout",
	},
	"crio.network": {
		aString:  "cni_default_network network_dir plugin_dir",
		aList:    "plugin_dirs",
		anything: "cni_status_grace_period",
	},
	"crio.metrics": {
		aString:  "metrics_host metrics_socket metrics_cert metrics_key",
		aNumber:  "metrics_port",
		aBoolean: "enable_metrics",
		aList:    "metrics_collectors",
	},
	"crio.tracing": {
		aString:  "tracing_endpoint",
		aNumber:  "tracing_sampling_rate_per_million",
		aBoolean: "enable_tracing",
	},
	"crio.nri": {
		aString:  "nri_listen nri_plugin_dir nri_plugin_config_dir",
		aBoolean: "enable_nri nri_disable_connections",
		anything: "nri_plugin_registration_timeout nri_plugin_request_timeout default_validator",
	},
	"crio.stats": {
		aNumber: "stats_collection_period collection_period",
		aList:   "included_pod_metrics",
	},
}

// crioSettings gives the type of each table and setting by its whole name.
var crioSettings = sync.OnceValue(func() map[string]tomlType {
	settings := map[string]tomlType{}
	for table, byType := range crioTables {
		settings[table] = aTable
		for kind, names := range byType {
			for _, name := range strings.Fields(names) {
				settings[table+"."+name] = kind
			}
		}
	}
	return settings
})
