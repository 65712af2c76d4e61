package crio

import "github.com/BurntSushi/toml"

// storageConf has the keys that the operator's version of containers/storage
// knows, in its order. Any other key of the base is lost, as it is there.
type storageConf struct {
	Storage struct {
		Driver    string         `toml:"driver"`
		RunRoot   string         `toml:"runroot"`
		GraphRoot string         `toml:"graphroot"`
		Options   storageOptions `toml:"options"`
	} `toml:"storage"`
}

type storageOptions struct {
	ImageStores        []string `toml:"additionalimagestores,omitempty"`
	ImageStore         string   `toml:"imagestore,omitempty"`
	LayerStores        []string `toml:"additionallayerstores,omitempty"`
	Size               string   `toml:"size,omitempty"`
	IgnoreChownErrors  string   `toml:"ignore_chown_errors,omitempty"`
	UseComposefs       string   `toml:"use_composefs,omitempty"`
	ForceMask          uint32   `toml:"force_mask"`
	RootAutoUsernsUser string   `toml:"root-auto-userns-user,omitempty"`
	AutoUsernsMinSize  uint32   `toml:"auto-userns-min-size"`
	AutoUsernsMaxSize  uint32   `toml:"auto-userns-max-size"`
	SkipMountHome      string   `toml:"skip_mount_home,omitempty"`
	MountProgram       string   `toml:"mount_program,omitempty"`
	MountOpt           string   `toml:"mountopt,omitempty"`
	DisableVolatile    bool     `toml:"disable-volatile,omitempty"`

	Aufs struct {
		MountOpt string `toml:"mountopt,omitempty"`
	} `toml:"aufs,omitempty"`
	Btrfs struct {
		MinSpace string `toml:"min_space,omitempty"`
		Size     string `toml:"size,omitempty"`
	} `toml:"btrfs,omitempty"`
	Overlay struct {
		IgnoreChownErrors string `toml:"ignore_chown_errors,omitempty"`
		MountOpt          string `toml:"mountopt,omitempty"`
		MountProgram      string `toml:"mount_program,omitempty"`
		Size              string `toml:"size,omitempty"`
		Inodes            string `toml:"inodes,omitempty"`
		SkipMountHome     string `toml:"skip_mount_home,omitempty"`
		UseComposefs      string `toml:"use_composefs,omitempty"`
		ForceMask         string `toml:"force_mask,omitempty"`
	} `toml:"overlay,omitempty"`
	Vfs struct {
		IgnoreChownErrors string `toml:"ignore_chown_errors,omitempty"`
	} `toml:"vfs,omitempty"`
	Zfs struct {
		MountOpt string `toml:"mountopt,omitempty"`
		Name     string `toml:"fsname,omitempty"`
		Size     string `toml:"size,omitempty"`
	} `toml:"zfs,omitempty"`
	PullOptions map[string]string `toml:"pull_options,omitempty"`
}

func editStorage(text []byte, given settings) ([]byte, error) {
	var conf storageConf
	if err := toml.Unmarshal(text, &conf); err != nil {
		return nil, err
	}
	options := &conf.Storage.Options
	if isSet(given.OverlaySize) {
		options.Size = given.OverlaySize.String()
	}
	if len(given.imageStores) > 0 {
		options.ImageStores = given.imageStores
	}
	if len(given.layerStores) > 0 {
		options.LayerStores = nil
		for _, path := range given.layerStores {
			options.LayerStores = append(options.LayerStores, path+":ref")
		}
	}
	return toml.Marshal(conf)
}
