//go:build required

package vulkan

// No build sets the tag. The import makes "go mod vendor" keep the directory of
// vulkan-go's C headers.
import _ "github.com/vulkan-go/vulkan/vulkan"
