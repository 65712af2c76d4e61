package butane

// config is the part of Butane's openshift variant that works on running nodes.
type config struct {
	Variant  string `yaml:"variant"`
	Version  string `yaml:"version"`
	Metadata struct {
		Name   string            `yaml:"name"`
		Labels map[string]string `yaml:"labels"`
		// Annotations are not Butane's. They let a file carry poolsync.io/ keys.
		Annotations map[string]string `yaml:"annotations"`
	} `yaml:"metadata"`
	Storage struct {
		Files []file `yaml:"files"`
		Trees []tree `yaml:"trees"`
	} `yaml:"storage"`
	Systemd struct {
		Units []unit `yaml:"units"`
	} `yaml:"systemd"`
	Passwd struct {
		Users []user `yaml:"users"`
	} `yaml:"passwd"`
	OpenShift struct {
		KernelArguments []string `yaml:"kernel_arguments"`
		Extensions      []string `yaml:"extensions"`
		FIPS            *bool    `yaml:"fips"`
		KernelType      *string  `yaml:"kernel_type"`
	} `yaml:"openshift"`
}

type file struct {
	Path      string   `yaml:"path"`
	Mode      *int     `yaml:"mode"`
	Overwrite *bool    `yaml:"overwrite"`
	User      owner    `yaml:"user"`
	Group     owner    `yaml:"group"`
	Contents  contents `yaml:"contents"`
}

type owner struct {
	ID   *int    `yaml:"id"`
	Name *string `yaml:"name"`
}

type contents struct {
	Inline       *string `yaml:"inline"`
	Local        *string `yaml:"local"`
	Source       *string `yaml:"source"`
	Compression  *string `yaml:"compression"`
	Verification struct {
		Hash *string `yaml:"hash"`
	} `yaml:"verification"`
}

type tree struct {
	Local string `yaml:"local"`
	Path  string `yaml:"path"`
}

type unit struct {
	Name          string   `yaml:"name"`
	Enabled       *bool    `yaml:"enabled"`
	Mask          *bool    `yaml:"mask"`
	Contents      *string  `yaml:"contents"`
	ContentsLocal *string  `yaml:"contents_local"`
	Dropins       []dropin `yaml:"dropins"`
}

type dropin struct {
	Name          string  `yaml:"name"`
	Contents      *string `yaml:"contents"`
	ContentsLocal *string `yaml:"contents_local"`
}

type user struct {
	Name         string   `yaml:"name"`
	PasswordHash *string  `yaml:"password_hash"`
	Keys         []string `yaml:"ssh_authorized_keys"`
	KeysLocal    []string `yaml:"ssh_authorized_keys_local"`
}

// installOnly are the keys of Butane that a running node cannot take.
var installOnly = []string{
	"boot_device", "grub", "ignition", "kernel_arguments",
	"storage.directories", "storage.disks", "storage.filesystems", "storage.links", "storage.luks", "storage.raid",
	"storage.files.append", "storage.files.contents.http_headers",
	"passwd.groups", "passwd.users.gecos", "passwd.users.groups", "passwd.users.home_dir", "passwd.users.no_create_home",
	"passwd.users.no_log_init", "passwd.users.no_user_group", "passwd.users.primary_group", "passwd.users.shell",
	"passwd.users.should_exist", "passwd.users.system", "passwd.users.uid",
}

// release is what a version of the variant builds.
type release struct {
	ignition string
	compress bool
}

var releases = map[string]release{
	"4.8.0": {"3.2.0", false}, "4.9.0": {"3.2.0", false},
	"4.10.0": {"3.2.0", true}, "4.11.0": {"3.2.0", true}, "4.12.0": {"3.2.0", true}, "4.13.0": {"3.2.0", true},
	"4.14.0": {"3.4.0", true}, "4.15.0": {"3.4.0", true}, "4.16.0": {"3.4.0", true}, "4.17.0": {"3.4.0", true}, "4.18.0": {"3.4.0", true},
	"4.19.0": {"3.5.0", true}, "4.20.0": {"3.5.0", true}, "4.21.0": {"3.5.0", true}, "4.22.0": {"3.5.0", true},
}
